package spec

// Backup asks for a backup now, and waits for it.
type Backup struct {
	Schedule string   `json:"schedule"`
	Timeout  Duration `json:"timeout,omitzero"`
}

// Validate returns the broken rules.
func (b Backup) Validate() Problems {
	return validate(func(c checker) {
		c.required("schedule", b.Schedule, CheckName)
		c.optional("timeout", string(b.Timeout), lasting("1s", "366d"))
	})
}
