// Package server is the listener of daemon --listen, which the API, the dashboard and the metrics share.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	headerPatience = 10 * time.Second
	// patience is how long a request may take to arrive, and an answer to leave.
	patience     = 2 * time.Minute
	idlePatience = 2 * time.Minute
	stopPatience = 5 * time.Second
	maxHeader    = 32 << 10
)

// Options say where and how to listen.
type Options struct {
	Address           string
	CertFile, KeyFile string
	// AllowPlain permits HTTP without TLS beyond loopback.
	AllowPlain bool
}

// Check refuses options that contradict each other.
func (o Options) Check() error {
	switch {
	case o.Address == "" && o != Options{}:
		return errors.New("--tls-cert, --tls-key and --allow-plain-http go with --listen")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case o.CertFile != "" && o.AllowPlain:
		return errors.New("--allow-plain-http is for listening without --tls-cert")
	}
	return nil
}

// Server is a port that has been bound.
type Server struct {
	listener net.Listener
	tls      *tls.Config
}

// Listen binds the port, so that a mistake shows before any work starts. The caller must Serve.
func Listen(o Options) (*Server, error) {
	address, err := net.ResolveTCPAddr("tcp", o.Address)
	if err != nil {
		return nil, fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:8420: %w", err)
	}
	s := &Server{}
	if o.CertFile != "" {
		// The files are read for each connection, so a renewed certificate needs no restart.
		load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
			return &pair, err
		}
		if _, err := load(nil); err != nil {
			return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		s.tls = &tls.Config{GetCertificate: load}
	} else if !address.IP.IsLoopback() && !o.AllowPlain {
		return nil, fmt.Errorf("--listen %s reaches beyond loopback, where tokens would travel in clear: give --tls-cert and --tls-key, or --allow-plain-http behind a proxy that does TLS", o.Address)
	}
	if s.listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, err
	}
	return s, nil
}

// URL has the port that was really bound.
func (s *Server) URL() string {
	if s.tls != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Serve answers requests until stop is called, which gives those under way a moment to finish.
func (s *Server) Serve(handler http.Handler, log hclog.Logger) (stop func()) {
	server := &http.Server{
		Handler: handler, TLSConfig: s.tls, MaxHeaderBytes: maxHeader,
		ReadHeaderTimeout: headerPatience, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: idlePatience,
		ErrorLog: log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	serve := server.Serve
	if s.tls != nil {
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	log.Info("listening", "url", s.URL())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer listening; backups go on", "error", err)
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), stopPatience)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // a client sees that its answer was cut short
		}
		<-ended
	}
}
