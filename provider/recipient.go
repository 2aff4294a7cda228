package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func newRecipient() resource.Resource {
	return &declaration[spec.Recipient]{
		description: "A public key that schedules may encrypt to.",
		attributes: attributes{
			"public_key": requiredText("An X25519 (`age1…`), post-quantum (`age1pq1…`) or SSH (`ssh-ed25519`, `ssh-rsa`) public key. Comment lines and line endings are ignored."),
		},
	}
}
