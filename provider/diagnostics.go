package provider

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func sentence(err error) string { return strings.TrimSuffix(err.Error(), ".") + "." }

// reported adds err, if there is one. An error that may come from the store goes through client.failed.
func reported(diags *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		diags.AddError(summary, sentence(err))
	}
	return err != nil
}

func pathOf(p spec.Problem) path.Path {
	at := path.Empty()
	for _, name := range p.Path {
		at = at.AtName(name)
	}
	return at
}

// validate reports the broken rules of a configuration, as far as it is known.
func validate[T interface{ Validate() spec.Problems }](diags *diag.Diagnostics, config tftypes.Value) {
	const summary = "Invalid configuration"
	value, err := decode[T](config)
	if errors.Is(err, errShapeUnknown) || reported(diags, summary, err) {
		return
	}
	for _, p := range value.Validate() {
		// Terraform prints the line that a path points to, and with it any secret on that line.
		if len(p.Path) == 0 || errors.Is(p, spec.ErrNotAReference) || holdsPrivateKey(config) {
			diags.AddError(summary, sentence(p))
		} else {
			diags.AddAttributeError(pathOf(p), summary, sentence(p))
		}
	}
}

func holdsPrivateKey(config tftypes.Value) bool {
	text, _ := toJSON(config) // it has been decoded once
	return keys.HoldsPrivateKey(string(text))
}
