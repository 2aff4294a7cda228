package store

import (
	"errors"
	"testing"
)

func FuzzARecordIsReadOrCalledBad(f *testing.F) {
	f.Add([]byte(`{"format":1,"nonce":"n","value":{"id":"a"}}`))
	f.Add([]byte(`{"format":2,"value":{"more":[[[`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Decode[installation]("key", data); err != nil && !errors.Is(err, ErrBadRecord) {
			t.Errorf("one record reads as a failure of the store: %v", err)
		}
	})
}
