package spec

// Hold keeps one artifact from deletion for as long as it is declared.
type Hold struct {
	Name     string `json:"name"`
	Artifact string `json:"artifact"`
	Reason   string `json:"reason,omitzero"`
}

// Kind implements Declaration.
func (Hold) Kind() Kind { return KindHold }

// DeclaredName implements Declaration.
func (h Hold) DeclaredName() string { return h.Name }

// Validate implements Declaration.
func (h Hold) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", h.Name, CheckName)
		c.required("artifact", h.Artifact, CheckID)
		c.optional("reason", h.Reason, plainText)
	})
}
