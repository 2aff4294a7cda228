package engine

import "context"

// Records is the installation's store, as named files that mean nothing to an engine.
type Records interface {
	// Installation identifies the store.
	Installation() string
	// Export fails unless add has been given every file.
	Export(ctx context.Context, add func(name string, data []byte) error) error
	// CheckNew refuses an address that holds any record, and changes nothing.
	CheckNew(ctx context.Context, address string) error
	// Import makes a store at an address of the files that next returns before io.EOF.
	Import(ctx context.Context, address string, next func() (name string, data []byte, err error)) error
}
