package daemon

import "github.com/agecask/terraform-provider-agecask/internal/audit"

// recordTokens says at once what a revocation has suspended, and not only when that is next due.
func (p *performer) recordTokens() error {
	events, err := p.Trail.RecordTokens(p.ctx, p.set)
	for _, event := range events {
		if event.Type == audit.DeclarationSuspended {
			p.Log.Error(string(event.Declaration.Kind)+" suspended", "name", event.Declaration.Name, "reason", event.Detail)
		}
	}
	return err
}
