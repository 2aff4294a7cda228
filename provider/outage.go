package provider

import (
	"fmt"
	"sync/atomic"

	"github.com/agecask/terraform-provider-agecask/internal/stores"
)

// outage remembers that the store is out, for the rest of a plan or an apply that has failed by it.
// Terraform goes on with the other resources, and each would wait as long for the same error.
type outage struct{ first atomic.Pointer[string] }

// heed returns err.
func (o *outage) heed(err error) error {
	if stores.IsOut(err) {
		o.first.CompareAndSwap(nil, new(err.Error()))
	}
	return err
}

// err does not wrap the first error, which is about another record.
func (o *outage) err() error {
	if first := o.first.Load(); first != nil {
		return fmt.Errorf("the store has failed earlier in this run: %s", *first)
	}
	return nil
}
