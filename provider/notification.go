package provider

import (
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func newNotification() resource.Resource {
	receiver := func(description string, moreAttributes attributes, moreBlocks blocks) schema.Block {
		a := attributes{"allow_http": flag("Accept an `http://` URL, which anyone on the way can read.")}
		b := blocks{"url": secretBlock("The URL. Required.")}
		maps.Copy(a, moreAttributes)
		maps.Copy(b, moreBlocks)
		return block(description, a, b)
	}
	return &declaration[spec.Notification]{
		description: "Tells people when something in the workspace needs them, and when that is over. Set one of `webhook`, `slack` and `heartbeat`.",
		attributes: attributes{
			"runner":    requiredText("The runner whose daemons send it. It covers the other runners' work too."),
			"events":    list("Which of `failure`, `overdue`, `damage`, `shrinkage`, `drill`, `stopped`, `delivery`, `restore` and `recovery` it carries. Defaults to all."),
			"schedules": list("Leave out what concerns a schedule other than these. Defaults to all."),
		},
		blocks: blocks{
			"webhook": receiver("POST JSON, signed as Standard Webhooks specifies.", nil, blocks{"signing_key": secretBlock("The key of the signature. Required.")}),
			"slack":   receiver("POST a message to an incoming webhook of Slack, or of a service that takes the same.", nil, nil),
			"heartbeat": receiver("GET a URL for as long as none of `events` is under way, so that an outside service can alert on silence.",
				attributes{"every": text("The interval, from `1s` to `1d`. Defaults to `5m`.")}, nil),
		},
	}
}
