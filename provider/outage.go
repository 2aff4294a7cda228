package provider

import (
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/diag"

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

// failed reports err, if there is one, and heeds it.
func (c *client) failed(diags *diag.Diagnostics, summary string, err error) bool {
	return err != nil && reported(diags, summary, c.outage.heed(err))
}

// err does not wrap the first error, which is about another record.
func (o *outage) err() error {
	if first := o.first.Load(); first != nil {
		return fmt.Errorf("the store has failed earlier in this run: %s", *first)
	}
	return nil
}
