package web

import (
	"errors"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

// restoreModule is a whole root module. It leaves the store to AGECASK_STORE, as
// the daemon's own address for it may mean nothing where Terraform runs.
func restoreModule(workspace, requestID string, wish spec.Restore) (string, error) {
	if err := errors.Join(spec.CheckRequestID(requestID), wish.Validate().Err()); err != nil {
		return "", err
	}
	if !utf8.ValidString(requestID) || !utf8.ValidString(wish.Into) {
		return "", errors.New("a module holds only UTF-8 text, and the request id or the new name is not")
	}
	const provider, reviewType, label = "agecask", "agecask_restore_review", "this"
	file := hclwrite.NewEmptyFile()
	file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("required_providers", nil).Body().
		SetAttributeValue(provider, cty.ObjectVal(map[string]cty.Value{"source": cty.StringVal(version.ProviderSource)}))
	block := func(kind string, labels ...string) *hclwrite.Body {
		file.Body().AppendNewline()
		return file.Body().AppendNewBlock(kind, labels).Body()
	}

	block("provider", provider).SetAttributeValue("workspace", cty.StringVal(workspace))

	review := block("data", reviewType, label)
	review.SetAttributeValue("artifact", cty.StringVal(wish.Artifact))
	review.SetAttributeValue("target", cty.StringVal(wish.Target))
	if wish.Into != "" {
		review.SetAttributeValue("into", cty.StringVal(wish.Into))
	}

	restore := block("resource", "agecask_restore", label)
	restore.SetAttributeValue("request_id", cty.StringVal(requestID))
	restore.SetAttributeTraversal("review", hcl.Traversal{
		hcl.TraverseRoot{Name: "data"}, hcl.TraverseAttr{Name: reviewType}, hcl.TraverseAttr{Name: label}, hcl.TraverseAttr{Name: "token"},
	})
	return string(file.Bytes()), nil
}
