package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
)

const (
	maxItems = 50
	// maxText is in characters.
	maxText = 1000
	// slackBudget stays under the 4,000 characters at which Slack splits a message.
	slackBudget = 3500
)

// Message is all the news of one event that was found at one time. It is the body of a webhook.
type Message struct {
	// ID is the same on every try.
	ID        string     `json:"id"`
	Type      spec.Event `json:"type"`
	Timestamp time.Time  `json:"timestamp"`
	Workspace string     `json:"workspace"`
	Items     []Item     `json:"items"`
	// More counts the items that were left out.
	More int `json:"more"`
}

// Item is one problem, the end of one, or one restore.
type Item struct {
	status.Subject
	Text    string   `json:"text"`
	Restore *Restore `json:"restore,omitzero"`
}

// Restore is a restore that has ended.
type Restore struct {
	RequestID string        `json:"request_id"`
	Status    review.Status `json:"status"`
	Artifact  string        `json:"artifact"`
	Into      string        `json:"into"`
	Actor     string        `json:"actor"`
}

func (m *Message) add(item Item) {
	if len(m.Items) == maxItems {
		m.More++
		return
	}
	if text := []rune(item.Text); len(text) > maxText {
		item.Text = string(text[:maxText]) + "…"
	}
	m.Items = append(m.Items, item)
}

func recoveryItem(s status.Subject) Item {
	over := map[spec.Event]string{
		spec.EventOverdue: "no longer overdue", spec.EventDamage: "no copy is damaged or missing any more",
		spec.EventShrinkage: "no longer suspect", spec.EventStopped: "no longer stopped",
	}[s.Event]
	if over == "" {
		over = "no longer failing"
	}
	if s.Destination != "" {
		over += fmt.Sprintf(" in destination %q", s.Destination)
	}
	return Item{Subject: s, Text: status.Problem{Subject: s, Message: over}.String()}
}

func restoreItem(r review.Receipt) Item {
	restore := &Restore{r.ID, r.Status, r.Review.Artifact.ID, r.Review.Options.Into, r.Actor.Name}
	text := fmt.Sprintf("restore %q of %s into %q, by %s, %s", r.ID, restore.Artifact, restore.Into, restore.Actor, r.Status)
	if r.Status != review.Succeeded {
		text = review.Failure(fmt.Errorf("%s: %s", text, r.Error), r.Touched, restore.Into).Error()
	}
	return Item{status.Subject{Event: spec.EventRestore, Kind: spec.KindSchedule, Name: r.Review.Artifact.Schedule}, text, restore}
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\n", "; ")

// slackBody turns markup off, so that a file's name or a server's error can neither mention anyone nor pose as a link.
func (m Message) slackBody() ([]byte, error) {
	text, more := fmt.Sprintf("agecask: %s in workspace %s", m.Type, m.Workspace), m.More
	for i, item := range m.Items {
		line := "\n• " + slackEscaper.Replace(item.Text)
		if i > 0 && len(text)+len(line) > slackBudget {
			more += len(m.Items) - i
			break
		}
		text += line
	}
	if more > 0 {
		text += fmt.Sprintf("\n… and %d more; see agecask status", more)
	}
	return json.Marshal(struct {
		Text        string `json:"text"`
		Markdown    bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: text})
}
