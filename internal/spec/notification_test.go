package spec

import (
	"strings"
	"testing"
)

func TestTheRulesOfANotification(t *testing.T) {
	to := Receiver{URL: &Secret{Env: "URL"}}
	for want, n := range map[string]Notification{
		"":                                     {Slack: &to, Events: []Event{Unknown, EventRecovery}},
		"exactly one of the blocks":            {Slack: &to, Heartbeat: &Heartbeat{Receiver: to}},
		"slack.url: this block is required":    {Slack: &Receiver{}},
		"webhook.signing_key: this block is":   {Webhook: &Webhook{Receiver: to}},
		"only value_wo takes the secret":       {Slack: &Receiver{URL: &Secret{Env: "https://example.com/secret"}}},
		`"failed" is not one of failure`:       {Slack: &to, Events: []Event{"failed"}},
		"only for a problem that was sent":     {Slack: &to, Events: []Event{EventRecovery, EventRestore}},
		"restore and recovery are not problem": {Heartbeat: &Heartbeat{Receiver: to}, Events: []Event{EventRestore}},
		"heartbeat.every: 0s is not between":   {Heartbeat: &Heartbeat{to, "0s"}},
	} {
		n.Name, n.Runner = "hook", "one"
		if err := n.Validate().Err(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got: %v", want, err)
		}
	}
}
