// Command terraform-provider-agecask is the Terraform and OpenTofu provider.
package main

import (
	"context"
	"log"

	"github.com/agecask/terraform-provider-agecask/provider"
)

func main() {
	if err := provider.Serve(context.Background()); err != nil {
		log.Fatal(err)
	}
}
