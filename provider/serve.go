package provider

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/agecask/terraform-provider-agecask/internal/version"
)

// Serve answers Terraform until it has no more to ask.
func Serve(ctx context.Context) error {
	// Most of a large plan's time would go to the framework's trace lines, which
	// Terraform reads only to drop them, and to collecting its short-lived garbage.
	if os.Getenv("TF_LOG")+os.Getenv("TF_LOG_PROVIDER")+os.Getenv("TF_LOG_SDK") == "" {
		if err := os.Setenv("TF_LOG_SDK", "error"); err != nil {
			return err
		}
	}
	debug.SetGCPercent(800)
	return providerserver.Serve(ctx, New, providerserver.ServeOpts{Address: version.ProviderSource})
}
