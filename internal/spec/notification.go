package spec

import (
	"fmt"
	"slices"
	"time"
)

// Event is a kind of news that a notification carries.
type Event string

// The events. All but the last two are problems, which last until their recovery.
const (
	EventFailure   Event = "failure"
	EventOverdue   Event = "overdue"
	EventDamage    Event = "damage"
	EventShrinkage Event = "shrinkage"
	EventDrill     Event = "drill"
	EventStopped   Event = "stopped"
	EventDelivery  Event = "delivery"
	EventRestore   Event = "restore"
	EventRecovery  Event = "recovery"
)

// Events lists every event.
var Events = []Event{EventFailure, EventOverdue, EventDamage, EventShrinkage, EventDrill, EventStopped, EventDelivery, EventRestore, EventRecovery}

// IsProblem reports whether the event is one.
func (e Event) IsProblem() bool { return e != EventRestore && e != EventRecovery }

// Notification tells people how a workspace stands. Exactly one of its blocks is set.
type Notification struct {
	Name      string     `json:"name"`
	Runner    string     `json:"runner"`
	Events    []Event    `json:"events,omitzero"`
	Schedules []string   `json:"schedules,omitzero"`
	Webhook   *Webhook   `json:"webhook,omitzero"`
	Slack     *Receiver  `json:"slack,omitzero"`
	Heartbeat *Heartbeat `json:"heartbeat,omitzero"`
}

// Receiver is where a notification goes.
type Receiver struct {
	URL       *Secret `json:"url,omitzero"`
	AllowHTTP *bool   `json:"allow_http,omitzero"`
}

// Webhook gets signed JSON.
type Webhook struct {
	Receiver
	SigningKey *Secret `json:"signing_key,omitzero"`
}

// Heartbeat is called for as long as nothing needs a person.
type Heartbeat struct {
	Receiver
	Every Duration `json:"every,omitzero"`
}

// Interval is the time between two calls.
func (h Heartbeat) Interval() time.Duration { return h.Every.Or(5 * time.Minute) }

// AllowsHTTP reports whether the URL may be one without TLS.
func (r Receiver) AllowsHTTP() bool { return valueOr(r.AllowHTTP, false) }

// Kind implements Declaration.
func (Notification) Kind() Kind { return KindNotification }

// DeclaredName implements Declaration.
func (n Notification) DeclaredName() string { return n.Name }

// Receiver returns that of a validated notification.
func (n Notification) Receiver() Receiver {
	switch {
	case n.Webhook != nil:
		return n.Webhook.Receiver
	case n.Heartbeat != nil:
		return n.Heartbeat.Receiver
	}
	return valueOr(n.Slack, Receiver{})
}

// Wants reports whether the notification carries an event. What concerns no
// single schedule may concern any, and so passes the list of schedules.
func (n Notification) Wants(event Event, schedule string) bool {
	return (len(n.Events) == 0 || slices.Contains(n.Events, event)) &&
		(len(n.Schedules) == 0 || schedule == "" || slices.Contains(n.Schedules, schedule))
}

// Needs implements Needy. The host is part of a secret, so it is checked when it is dialled.
func (n Notification) Needs() Needs {
	return Needs{Address: fmt.Sprintf("allow_http=%t", n.Receiver().AllowsHTTP())}
}

// Validate implements Declaration.
func (n Notification) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", n.Name, CheckName)
		c.required("runner", n.Runner, CheckName)
		c.each("events", eventNames(n.Events), oneOf(eventNames(Events)...))
		c.each("schedules", n.Schedules, CheckName)
		if slices.Contains(n.Events, EventRecovery) && !slices.ContainsFunc(n.Events, Event.IsProblem) {
			c.at("events").failf("a recovery is sent only for a problem that was sent: name one, such as failure")
		}
		blocks := 0
		if n.Webhook != nil {
			blocks++
			n.Webhook.check(c.at("webhook"))
			requiredSecret(c.at("webhook").at("signing_key"), n.Webhook.SigningKey)
		}
		if n.Slack != nil {
			blocks++
			n.Slack.check(c.at("slack"))
		}
		if n.Heartbeat != nil {
			blocks++
			n.Heartbeat.check(c.at("heartbeat"))
			c.at("heartbeat").optional("every", string(n.Heartbeat.Every), lasting("1s", "1d"))
			if slices.ContainsFunc(n.Events, func(e Event) bool { return !e.IsProblem() }) {
				c.at("events").failf("a heartbeat stops during the problems that events names; restore and recovery are not problems")
			}
		}
		if blocks != 1 {
			c.failf("a notification needs exactly one of the blocks webhook, slack and heartbeat")
		}
	})
}

func (r Receiver) check(c checker) { requiredSecret(c.at("url"), r.URL) }

func requiredSecret(c checker, s *Secret) {
	if s == nil {
		c.failf("this block is required")
	}
	s.check(c)
}

func eventNames(events []Event) []string {
	names := make([]string, len(events))
	for i, e := range events {
		names[i] = string(e)
	}
	return names
}
