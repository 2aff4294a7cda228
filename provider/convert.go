package provider

import (
	"encoding/json"
	"errors"
	"maps"
	"math/big"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// A struct's JSON names are its Terraform names, so JSON is the one conversion between the two.

// errShapeUnknown means that a dynamic block leaves open which blocks there are.
var errShapeUnknown = errors.New("a block is not known yet")

// decode reads a Terraform object. A value that is not known yet becomes one that no rule objects to.
func decode[T any](object tftypes.Value) (value T, err error) {
	if choiceIsOpen(object) {
		return value, errShapeUnknown
	}
	data, err := toJSON(object)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func toJSON(v tftypes.Value) (json.RawMessage, error) {
	kind := v.Type()
	switch {
	case !v.IsKnown():
		return standIn(kind)
	case v.IsNull():
		return json.RawMessage("null"), nil
	case kind.Is(tftypes.String):
		return scalarJSON[string](v)
	case kind.Is(tftypes.Bool):
		return scalarJSON[bool](v)
	case kind.Is(tftypes.Number):
		var number big.Float
		err := v.As(&number)
		return json.RawMessage(number.Text('f', -1)), err
	case kind.Is(tftypes.Object{}):
		var attributes map[string]tftypes.Value
		err := v.As(&attributes)
		object := map[string]json.RawMessage{}
		for name, attribute := range attributes {
			if err == nil {
				object[name], err = toJSON(attribute)
			}
		}
		return marshalUnless(err, object)
	}
	var elements []tftypes.Value
	err := v.As(&elements)
	list := make([]json.RawMessage, len(elements))
	for i := 0; i < len(elements) && err == nil; i++ {
		list[i], err = toJSON(elements[i])
	}
	return marshalUnless(err, list)
}

// choiceIsOpen reports whether one of an object's several blocks may yet go away.
// Terraform sends a dynamic block with an unknown for_each as present, with all that it sets unknown.
func choiceIsOpen(object tftypes.Value) bool {
	blocks, open := 0, false
	for _, attribute := range attributesOf(object) {
		if inner := attributesOf(attribute); inner != nil {
			blocks, open = blocks+1, open || setsOnlyUnknown(inner)
		}
	}
	return open && blocks > 1
}

// attributesOf is nil for all but a block that is there.
func attributesOf(v tftypes.Value) (attributes map[string]tftypes.Value) {
	if v.IsNull() || !v.Type().Is(tftypes.Object{}) || v.As(&attributes) != nil {
		return nil
	}
	return attributes
}

func setsOnlyUnknown(attributes map[string]tftypes.Value) (some bool) {
	for _, attribute := range attributes {
		if !attribute.IsKnown() {
			some = true
		} else if !attribute.IsNull() && attributesOf(attribute) == nil {
			return false
		}
	}
	return some
}

func scalarJSON[T string | bool](v tftypes.Value) (json.RawMessage, error) {
	var scalar T
	err := v.As(&scalar)
	return marshalUnless(err, scalar)
}

func marshalUnless[T any](err error, value T) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func standIn(kind tftypes.Type) (json.RawMessage, error) {
	switch {
	case kind.Is(tftypes.String):
		return json.Marshal(spec.Unknown)
	case kind.Is(tftypes.Number):
		return json.Marshal(1)
	case kind.Equal(tftypes.List{ElementType: tftypes.String}):
		return json.Marshal([]string{spec.Unknown})
	case kind.Is(tftypes.Bool):
		return json.Marshal(true)
	}
	return nil, errShapeUnknown
}

// encode writes a struct as a Terraform object. Attributes that it lacks are null.
func encode[T any](value T, kind tftypes.Type) (tftypes.Value, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return tftypes.Value{}, err
	}
	return tftypes.ValueFromJSON(data, kind) //nolint:staticcheck // kept for state upgrades, and it has no successor
}

// overlay returns base with the attributes that value has, and all others as they were.
func overlay[T any](base tftypes.Value, value T) (tftypes.Value, error) {
	top, err := encode(value, base.Type())
	if err != nil {
		return base, err
	}
	var below, above map[string]tftypes.Value
	var names map[string]json.RawMessage
	data, err := json.Marshal(value)
	if err = errors.Join(err, json.Unmarshal(data, &names), base.As(&below), top.As(&above)); err != nil {
		return base, err
	}
	merged := maps.Clone(below)
	for name := range names {
		merged[name] = above[name]
	}
	return tftypes.NewValue(base.Type(), merged), nil
}

func sameJSON[T any](a, b T) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && string(first) == string(second)
}
