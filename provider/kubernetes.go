package provider

import "github.com/hashicorp/terraform-plugin-framework/resource/schema"

func kubernetesBlock() schema.Block {
	return block("Run the programs inside a pod. Exactly one running pod must match.", attributes{
		"namespace":  text("Required. The pod's namespace."),
		"selector":   text("A label selector, such as `app=db,role=primary`. Set this, `owner` or both."),
		"owner":      text("What owns the pod, such as `statefulset/db` or `deployment/db`."),
		"container":  text("Needed if the pod has several containers and names no default."),
		"kubeconfig": text("A self-contained kubeconfig file on the runner's host. Defaults to the daemon's own: `KUBECONFIG`, `~/.kube/config`, or its service account."),
		"context":    text("Defaults to the kubeconfig's current context."),
	}, nil)
}
