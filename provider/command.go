package provider

import "github.com/hashicorp/terraform-plugin-framework/resource/schema"

func commandBlock() schema.Block {
	return block("Whatever a command of the runner's host configuration dumps and restores.", attributes{
		"name":     text("Required. The name of a `command` block in the host configuration."),
		"database": text("Tells the command what to dump, as `AGECASK_DATABASE`."),
	}, blocks{"password": secretBlock("Given to the command in the variable that its `password_env` names."), "kubernetes": kubernetesBlock()})
}
