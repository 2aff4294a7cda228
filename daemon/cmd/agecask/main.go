// Command agecask is the daemon and the command line.
package main

import (
	"os"
	"runtime/debug"

	"github.com/agecask/terraform-provider-agecask/daemon/cli"
)

func main() {
	// The heap is mostly buffers, which cost a collection nothing and would otherwise count twice.
	debug.SetGCPercent(50)
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
