package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/daemon/api"
	"github.com/agecask/terraform-provider-agecask/daemon/metrics"
	"github.com/agecask/terraform-provider-agecask/daemon/server"
	"github.com/agecask/terraform-provider-agecask/daemon/web"
	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
)

func addListenFlags(command *cobra.Command, o *server.Options) {
	flags := command.Flags()
	flags.StringVar(&o.Address, "listen", "", "serve the API, the dashboard and the metrics on `HOST:PORT`")
	flags.StringVar(&o.CertFile, "tls-cert", "", "the certificate `FILE` for --listen, in PEM with its chain")
	flags.StringVar(&o.KeyFile, "tls-key", "", "the private key `FILE` of that certificate")
	flags.BoolVar(&o.AllowPlain, "allow-plain-http", false, "listen beyond loopback without TLS, as behind a proxy that does it")
	command.MarkFlagsMutuallyExclusive("listen", "once")
}

// routes is all that the daemon serves.
func routes(gate *access.Gate) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/v1/", api.Handler(gate))
	metrics.Mount(mux, gate)
	mux.Handle("/", web.Handler(gate))
	return mux
}

// whileListening runs work, and answers requests meanwhile if the options say so.
func (a *app) whileListening(o server.Options, processes runner.Processes, work func() error) error {
	if o.Address == "" {
		return work()
	}
	listener, err := server.Listen(o)
	if err != nil {
		return err
	}
	gate := access.NewGate(processes, a.log.logger(a.stderr))
	defer listener.Serve(routes(gate), gate.Log)()
	return work()
}
