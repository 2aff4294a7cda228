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

// unreachable matches no connection and no greeting. Any other failure, as of a full server, is an answer.
var unreachable = regexp.MustCompile(`ERROR 20(02|03|13) `)

// vigil stands in for the TCP keepalive that the clients cannot be given, for a session that begins now.
func (c connection) vigil() *engine.Vigil {
	began := time.Now()
	return &engine.Vigil{Interval: c.lookInterval, Missing: func(ctx context.Context) error {
		age := time.Since(began)
		uptime, err := c.uptime(ctx)
		switch {
		case err != nil && unreachable.MatchString(err.Error()):
			return fmt.Errorf("%s has fallen silent, and takes no new connection: %w", c.Server(), err)
		case err == nil && uptime+time.Second < age: // it counts whole seconds
			return fmt.Errorf("%s has restarted, and left the connection unanswered", c.Server())
		}
		return nil
	}}
}

func (c connection) uptime(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	cmd := c.session(ctx, "", "--execute=SHOW GLOBAL STATUS LIKE 'Uptime'")
	cmd.Vigil = nil
	output, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	var seconds uint32
	_, err = fmt.Sscanf(string(output), "Uptime %d", &seconds)
	return time.Duration(seconds) * time.Second, err
}
