package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type (
	attributes = map[string]schema.Attribute
	blocks     = map[string]schema.Block
)

// Inside a block every attribute is optional here and required by spec: the
// framework would demand it even when the block is absent.

func requiredText(description string) schema.Attribute {
	return schema.StringAttribute{Required: true, MarkdownDescription: description}
}

func requiredList(description string) schema.Attribute {
	return schema.ListAttribute{Required: true, ElementType: types.StringType, MarkdownDescription: description}
}

func text(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description}
}

func list(description string) schema.Attribute {
	return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
}

func integer(description string) schema.Attribute {
	return schema.Int64Attribute{Optional: true, MarkdownDescription: description}
}

func flag(description string) schema.Attribute {
	return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
}

func block(description string, a attributes, b blocks) schema.Block {
	return schema.SingleNestedBlock{MarkdownDescription: description, Attributes: a, Blocks: b}
}

func secretBlock(description string) schema.Block {
	return block(description+" Set one of `env` and `file`, which are read on the runner's host, or `value_wo`.", attributes{
		"env":              text("The name of an environment variable of the daemon."),
		"file":             text("The absolute path of a file of up to 64 KiB. Line endings around the secret are dropped."),
		"value_wo":         schema.StringAttribute{Optional: true, WriteOnly: true, MarkdownDescription: "The secret itself, which the provider seals to `runners`. It never reaches the state; only an ephemeral value also stays out of a saved plan."},
		"value_wo_version": integer("Required with `value_wo`. Raise it to send a new value."),
		"runners":          list("Required with `value_wo`. The names of the runners that can open it."),
	}, nil)
}
