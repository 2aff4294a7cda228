package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

// Unknown stands for a text value that is not known yet, as during a plan.
// It may turn out to be anything, or left out, so no rule fails because of it.
const Unknown = "\x00unknown"

// given reports whether a value is certain to be there.
func given(value string) bool { return value != "" && value != Unknown }

// notExactlyOne reports whether both values, or neither, are certain to be there.
func notExactlyOne(a, b string) bool { return a == "" && b == "" || given(a) && given(b) }

// Problem is a broken rule.
type Problem struct {
	// Path leads through blocks to the field at fault.
	Path []string
	Err  error
}

func (p Problem) Error() string {
	if len(p.Path) == 0 {
		return p.Err.Error()
	}
	return strings.Join(p.Path, ".") + ": " + p.Err.Error()
}

func (p Problem) Unwrap() error { return p.Err }

// Problems is the result of a validation.
type Problems []Problem

// Err joins the problems, and is nil when there are none.
func (ps Problems) Err() error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errors.Join(errs...)
}

// checker collects the problems of one block.
type checker struct {
	path     []string
	problems *Problems
}

func validate(rules func(checker)) Problems {
	var problems Problems
	rules(checker{problems: &problems})
	return problems
}

func (c checker) at(field string) checker {
	return checker{slices.Concat(c.path, []string{field}), c.problems}
}

func (c checker) report(err error) {
	if err != nil {
		*c.problems = append(*c.problems, Problem{c.path, err})
	}
}

func (c checker) failf(format string, args ...any) { c.report(fmt.Errorf(format, args...)) }

func (c checker) optional(field, value string, rule func(string) error) {
	if !given(value) {
		return
	}
	err := rule(value)
	// Most rules quote the value, and file("x.key") in place of its path is an easy slip.
	if err != nil && keys.HoldsPrivateKey(value) && !errors.Is(err, keys.ErrPrivate) && !errors.Is(err, ErrNotAReference) {
		err = keys.ErrPrivate
	}
	c.at(field).report(err)
}

func (c checker) required(field, value string, rule func(string) error) {
	if value == "" {
		c.at(field).failf("a value is required")
	}
	c.optional(field, value, rule)
}

func (c checker) each(field string, values []string, rule func(string) error) {
	for _, value := range values {
		if value == "" {
			c.at(field).failf("an entry is empty")
		}
		c.optional(field, value, rule)
	}
}

func (c checker) between(field string, value *int, low, high int) {
	if value != nil && (*value < low || *value > high) {
		c.at(field).failf("%d is not between %d and %d", *value, low, high)
	}
}
