package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// actAs has files treat this goroutine as another user, if it is root's. Its thread ends with it.
func actAs(user, group int) {
	runtime.LockOSThread()
	_, _ = unix.Setfsgid(group), unix.Setfsuid(user)
}

// Only root can act as others. Anyone else races as one user, and relies on the test of modes.
func TestTwoUsersOfOneGroupShareAStore(t *testing.T) {
	const group, firstUser, rounds = 4000, 4001, 20
	tightenUmask(t)
	s := unmade(t)
	home := filepath.Dir(s.String())
	is(t, errors.Join(os.Chmod(filepath.Dir(home), 0o711), os.Chmod(home, 0o777)), nil)
	race(1, func(int) {
		actAs(firstUser, group)
		if _, err := Establish(t.Context(), s, "default"); err != nil {
			t.Error(err)
		}
	})
	for round := range rounds {
		name := key.Child(string(rune('a' + round))).Child("count")
		race(2, func(user int) {
			actAs(firstUser+user, group)
			if _, err := Update(t.Context(), s, name, func(c *counter) error { c.N++; return nil }); err != nil {
				t.Error(err)
			}
		})
		if got, _, err := Load[counter](t.Context(), s, name); err != nil || got.N != 2 {
			t.Fatalf("got %v, %v", got, err)
		}
	}
	race(1, func(int) {
		actAs(firstUser+2, group+1)
		if _, err := Connect(t.Context(), s, "default"); os.Geteuid() == 0 && !errors.Is(err, fs.ErrPermission) {
			t.Errorf("a user outside the group: %v", err)
		}
	})
}
