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
	return block(description+" Set one of `env` and `file`; both are read on the runner's host.", attributes{
		"env":  text("The name of an environment variable of the daemon."),
		"file": text("The absolute path of a file of up to 64 KiB. Line endings around the secret are dropped."),
	}, nil)
}
