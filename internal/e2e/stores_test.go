package e2e

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/stores"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// onRemoteStores runs a test with stores in PostgreSQL, and with stores on MinIO.
func onRemoteStores(t *testing.T, test func(t *testing.T, newAddress func() string)) {
	t.Parallel()
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, testenv.Postgres(t, 18).StoreAddress)
	})
	t.Run("s3", func(t *testing.T) {
		t.Parallel()
		test(t, func() string { return testenv.MinIO(t).StoreAddress(t) })
	})
}

func (w *world) logIn() {
	for name, value := range testenv.StoreLogins {
		w.env = append(w.env, name+"="+value)
	}
}

// environment is held while this process has the logins in its own. Its programs get theirs from their world.
var environment sync.RWMutex

// useStore creates a store, and has the world's programs use it.
func (w *world) useStore(address string) store.Workspace {
	w.logIn()
	w.env = append(w.env, "AGECASK_STORE="+address)
	s, err := openLoggedIn(address)
	must(w, err)
	w.Cleanup(func() { store.Close(s) })
	established, err := store.Establish(w.Context(), s, "default")
	must(w, err)
	return established
}

func openLoggedIn(address string) (store.Store, error) {
	environment.Lock()
	defer environment.Unlock()
	for name, value := range testenv.StoreLogins {
		_ = os.Setenv(name, value)
		defer func() { _ = os.Unsetenv(name) }()
	}
	return stores.Open(address)
}

// actAs puts the world's next programs under an example policy, if the store is on S3.
func (w *world) actAs(role, address string) {
	if place, isS3 := strings.CutPrefix(address, "s3://"); isS3 {
		bucket, _, _ := strings.Cut(place, "/")
		for name, value := range testenv.MinIO(w).StoreSession(w, bucket, role) {
			w.env = append(w.env, name+"="+value)
		}
	}
}

func TestJourneyOnARemoteStore(t *testing.T) {
	onRemoteStores(t, func(t *testing.T, newAddress func() string) {
		w := newWorld(t, "terraform")
		w.logIn()
		address := newAddress()
		w.env = append(w.env, "AGECASK_STORE="+address)
		w.actAs("client", address)
		w.write("app/data.txt", "first")
		m := w.module("backup", w.appHCL(), runnerHCL(w.runnerKey), w.recipientsHCL())
		m.tf("plan").ok("6 to add")
		w.once().fails("there is no store")

		m.apply().ok()
		w.actAs("runner", address)
		daemon := w.daemon()
		w.actAs("client", address)
		w.await(daemon, "backup succeeded")
		w.agecask("backup", "app", "--wait").ok()
		w.restoreApp("INC-1").apply().ok()
		equal(w, "the restored file", w.read("restored/data.txt"), "first")
		w.agecask("status").ok("app")
		w.agecask("audit", "verify").ok()
		m.settled()
		daemon.without("denied")

		w.env = append(w.env, "PGPASSWORD=wrong", "AWS_SECRET_ACCESS_KEY=wrong")
		m.tf("plan").fails().without("to add")
		for _, secret := range []string{testenv.Password, testenv.SecretKey} {
			equal(w, "a secret was printed", strings.Contains(w.printed.String(), secret), false)
		}
	})
}
