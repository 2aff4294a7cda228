// Command agecask is the daemon and the command line.
package main

import (
	"os"

	"github.com/agecask/terraform-provider-agecask/daemon/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
