// Package version names the release that both binaries belong to.
package version

// Number is written into every sidecar and reported by both binaries.
const Number = "0.1.0"

// ProviderSource is the provider's address in required_providers.
const ProviderSource = "terraform.local/agecask/agecask"
