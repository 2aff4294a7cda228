// Package metrics serves /metrics, /healthz and /readyz. It presents what status has found, and counts nothing itself.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

const (
	// readyFor keeps callers without a token from putting load on the store.
	readyFor     = time.Second
	readyTimeout = 5 * time.Second
)

type handlers struct {
	gate *access.Gate

	followersMu sync.Mutex
	followers   map[string]*status.Follower

	readyMu   sync.Mutex
	isReady   bool
	checkedAt time.Time
}

// Mount adds the three paths.
func Mount(mux *http.ServeMux, gate *access.Gate) {
	h := &handlers{gate: gate, followers: map[string]*status.Follower{}}
	mux.HandleFunc("GET /metrics", h.metrics)
	mux.HandleFunc("GET /readyz", h.ready)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
}

// metrics shows the token's workspace alone.
func (h *handlers) metrics(w http.ResponseWriter, r *http.Request) {
	session, err := h.gate.OpenBearer(r.Context(), r.Header.Get("Authorization"))
	if refusal, ok := errors.AsType[token.Unauthenticated](err); ok {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, refusal.Error(), http.StatusUnauthorized)
		return
	}
	var snapshot status.Snapshot
	if err == nil {
		// A first reading that outlasts the scrape serves the next one.
		snapshot, err = h.follower(session).Current(context.WithoutCancel(r.Context()))
	}
	if err != nil {
		h.gate.Log.Error("cannot read the metrics", "error", err)
		http.Error(w, access.ErrUnavailable.Error(), http.StatusServiceUnavailable)
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{session.Workspace.Name, snapshot.Report})
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (h *handlers) follower(s *access.Session) *status.Follower {
	h.followersMu.Lock()
	defer h.followersMu.Unlock()
	if h.followers[s.Workspace.Name] == nil {
		h.followers[s.Workspace.Name] = status.Follow(s.Workspace)
	}
	return h.followers[s.Workspace.Name]
}

func (h *handlers) ready(w http.ResponseWriter, r *http.Request) {
	if !h.holdsLeases(context.WithoutCancel(r.Context())) {
		http.Error(w, "the daemon cannot read the store, or cannot renew its lease there", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// holdsLeases shows that the store can be read now, and could be written a moment ago.
func (h *handlers) holdsLeases(ctx context.Context) bool {
	h.readyMu.Lock()
	defer h.readyMu.Unlock()
	if time.Since(h.checkedAt) < readyFor {
		return h.isReady
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	h.isReady = true
	for _, p := range h.gate.Processes {
		alive, err := queue.Alive(ctx, p.Workspace, p.Lease.Process)
		h.isReady = h.isReady && alive && err == nil
	}
	h.checkedAt = time.Now()
	return h.isReady
}
