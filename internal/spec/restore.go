package spec

import (
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

// Requirement is how far an artifact must have been checked.
type Requirement string

// The requirements beyond proof.
const (
	RequireReadBack Requirement = "read_back"
	RequireRestored Requirement = "restored"
)

// Selector narrows a list of artifacts. The zero Selector matches all.
type Selector struct {
	Source   string      `json:"source,omitzero"`
	Schedule string      `json:"schedule,omitzero"`
	Before   string      `json:"before,omitzero"`
	Require  Requirement `json:"require,omitzero"`
}

// Cutoff is the time of a validated Before, or zero.
func (s Selector) Cutoff() time.Time {
	cutoff, _ := ParseTime(s.Before)
	return cutoff
}

// ParseTime reads a moment as users write it.
func ParseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, fmt.Errorf("%q is not a time in RFC 3339 form, such as 2027-01-02T15:04:05Z", text)
	}
	return t, nil
}

func (s Selector) check(c checker) {
	c.optional("source", s.Source, CheckName)
	c.optional("schedule", s.Schedule, CheckName)
	c.optional("before", s.Before, parses(ParseTime))
	c.optional("require", string(s.Require), oneOf(string(RequireReadBack), string(RequireRestored)))
}

// Listing asks for the newest artifacts that match.
type Listing struct {
	Selector
	Limit *int `json:"limit,omitzero"`
}

// Count is the most artifacts to list.
func (l Listing) Count() int { return valueOr(l.Limit, 100) }

// Validate returns the broken rules.
func (l Listing) Validate() Problems {
	return validate(func(c checker) {
		l.check(c)
		c.between("limit", l.Limit, 1, 100_000)
	})
}

// RestoreOptions say how an artifact is restored, and how much proof it needs.
type RestoreOptions struct {
	Into            string   `json:"into,omitzero"`
	Only            []string `json:"only,omitempty"`
	Swap            bool     `json:"swap"`
	KeepOwners      bool     `json:"keep_owners"`
	Jobs            *int     `json:"jobs"`
	Recipients      []string `json:"recipients,omitempty"`
	Signers         []string `json:"signers,omitempty"`
	AllowUnverified bool     `json:"allow_unverified"`
	AllowUnaudited  bool     `json:"allow_unaudited"`
}

// JobCount is how many connections load at once.
func (o RestoreOptions) JobCount() int { return valueOr(o.Jobs, 1) }

// Review is the target's ReviewRestore, after the rule for jobs, which an engine has to opt in to.
func (o RestoreOptions) Review(target, origin Settings) (warnings []string, err error) {
	if _, parallel := target.(interface{ takesJobs() }); o.Jobs != nil && !parallel {
		return nil, fmt.Errorf("the %s engine has no parallel load, so it takes no jobs", target.Engine())
	}
	return target.ReviewRestore(o, origin)
}

// ExpectedRecipients are the keys that the artifact must be encrypted to.
func (o RestoreOptions) ExpectedRecipients() []keys.Recipient { return parsedRecipients(o.Recipients) }

// AcceptsSigner reports whether Signers, which only narrows, admits key.
func (o RestoreOptions) AcceptsSigner(key keys.PublicKey) bool {
	for _, signer := range o.Signers {
		if canonicalKey(signer) == key {
			return true
		}
	}
	return len(o.Signers) == 0
}

// Validate returns the broken rules that hold for every engine.
func (o RestoreOptions) Validate() Problems { return validate(o.check) }

func (o RestoreOptions) check(c checker) {
	c.optional("into", o.Into, plainText)
	c.each("only", o.Only, plainText)
	if len(o.Only) > 1000 {
		c.at("only").failf("it takes up to 1000 entries")
	}
	c.between("jobs", o.Jobs, 1, 64)
	c.each("recipients", o.Recipients, parses(keys.ParseRecipient))
	c.each("signers", o.Signers, parses(keys.ParsePublicKey))
	if o.Swap && slices.ContainsFunc(o.Only, given) {
		c.at("swap").failf("it cannot go with only: a part of a backup would replace the whole of the live data")
	}
	if o.AllowUnverified && len(o.Recipients) == 0 {
		c.at("allow_unverified").failf("it needs recipients: the public keys that you expect this backup to be encrypted to")
	}
	if o.AllowUnaudited && !o.AllowUnverified {
		c.at("allow_unaudited").failf("it needs allow_unverified")
	}
}

// Restore asks for the review of a restore.
type Restore struct {
	Artifact string `json:"artifact,omitzero"`
	Selector
	Target   string   `json:"target"`
	ValidFor Duration `json:"valid_for,omitzero"`
	RestoreOptions
}

// Validity is how long the review may be applied.
func (r Restore) Validity() time.Duration { return r.ValidFor.Or(10 * time.Minute) }

// Validate returns the broken rules.
func (r Restore) Validate() Problems {
	return validate(func(c checker) {
		c.optional("artifact", r.Artifact, CheckID)
		r.Selector.check(c)
		if given(r.Artifact) && slices.ContainsFunc([]string{r.Source, r.Schedule, r.Before, string(r.Require)}, given) {
			c.at("artifact").failf("it names one backup, so it cannot go with source, schedule, before or require")
		}
		if r.Artifact == "" && r.Source == "" && r.Schedule == "" {
			c.failf("name a backup with artifact, or ask for the latest of a source or schedule")
		}
		c.required("target", r.Target, CheckName)
		c.optional("valid_for", string(r.ValidFor), lasting("1s", "7d"))
		r.RestoreOptions.check(c)
	})
}

// CheckRequestID is the rule for a person's key to one restore.
func CheckRequestID(id string) error {
	if id == "" || len(id) > 256 {
		return fmt.Errorf("a request id has 1 to 256 bytes, and this one has %d", len(id))
	}
	return plainText(id)
}
