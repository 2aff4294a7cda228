package mysql

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// lookLimit leaves the client the time to say that it could not connect.
const lookLimit = 2 * connectLimit

// unreachable matches no address, no connection and no greeting. Any other failure, as of a full server, is an answer.
var unreachable = regexp.MustCompile(`ERROR 20(02|03|05|13) `)

// vigil stands in for the TCP keepalive that the clients cannot be given, for a session that begins now.
func (c connection) vigil() *engine.Vigil {
	began := time.Now()
	return &engine.Vigil{Interval: c.lookInterval, Missing: func(ctx context.Context) error { return c.look(ctx, time.Since(began)) }}
}

// look returns why the server cannot be serving a session of that age, or nil.
func (c connection) look(ctx context.Context, age time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	cmd := c.session(ctx, "", "--execute="+askVariables+"; SHOW GLOBAL STATUS LIKE 'Uptime'")
	cmd.Vigil = nil
	rows, err := rowsOf(cmd)
	if err != nil && unreachable.MatchString(err.Error()) {
		return fmt.Errorf("%s has fallen silent, and takes no new connection: %w", c.Server(), err)
	}
	// Behind a load balancer another server may answer. The uptime counts whole seconds.
	now := variablesOf(rows)
	if uptime, err := time.ParseDuration(now["Uptime"] + "s"); err == nil && uptime+time.Second < age && now.serverID() == c.variables.serverID() {
		return fmt.Errorf("%s has restarted, and left the connection unanswered", c.Server())
	}
	return nil
}
