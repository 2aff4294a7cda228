package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func newDestination() resource.Resource {
	return &declaration[spec.Destination]{
		description: "A place that holds backups: one `directory` or one `s3` block. While it holds any, its location cannot change. Destroying it never deletes an object.",
		attributes: attributes{
			"read_back":         flag("Hash each new copy again before it counts. Set it to `false` for credentials that cannot read. Defaults to `true`."),
			"scrub_every":       text("Hash old copies again this often, such as `30d`. Left out, only their presence and size are checked, daily."),
			"forget_on_destroy": flag("Once applied, lets the destination be destroyed while it holds backups. They stay where they are."),
		},
		blocks: blocks{
			"directory": block("A directory on the runner's host.", attributes{
				"path": text("Required. An absolute path whose parent exists. It is created on first use; if it later looks empty, that counts as a missing volume."),
			}, nil),
			"s3": block("A bucket that exists. Redirects are never followed.", attributes{
				"bucket":                 text("Required. The bucket's name."),
				"prefix":                 text("Where in the bucket. Slashes at its ends are ignored."),
				"region":                 text("Defaults to the AWS configuration's, or `us-east-1`."),
				"endpoint":               text("The URL of a provider other than AWS."),
				"path_style":             flag("Put the bucket in the URL's path. Defaults to `true` with an endpoint."),
				"allow_http":             flag("Allow an endpoint that is not HTTPS."),
				"ca_file":                text("A PEM file on the runner's host with the only certificate authorities to trust."),
				"storage_class":          text("The class of the archives, such as `STANDARD_IA`. Classes that need thawing are refused."),
				"part_size":              text("The smallest size of an upload's parts, `5MiB` to `5GiB`. It grows to fit the source into `max_parts`. Defaults to `8MiB`."),
				"max_parts":              integer("The provider's limit on the parts of one upload. Defaults to 10000."),
				"server_side_encryption": text("`AES256`, `aws:kms` or `aws:kms:dsse`, on top of age."),
				"kms_key_id":             text("The KMS key for `server_side_encryption`."),
			}, blocks{
				"access_key_id":     secretBlock("With `secret_access_key`; both left out, the AWS credential chain is used."),
				"secret_access_key": secretBlock("Goes with `access_key_id`."),
				"object_lock": block("Locks all three objects of each backup. Pruning waits for the lock. The bucket must have Object Lock enabled.", attributes{
					"mode":     text("Required. `GOVERNANCE` or `COMPLIANCE`."),
					"duration": text("Required. How long from the start of the backup, such as `30d`."),
				}, nil),
				"assume_role": block("Exchanges the credentials for those of a role.", attributes{
					"role_arn":     text("Required. The role."),
					"external_id":  text("The external id that the role's trust policy asks for."),
					"sts_endpoint": text("The URL of an STS other than AWS's."),
				}, nil),
			}),
		},
		rule:    change.Destination,
		written: awaitProbe[spec.Destination],
	}
}
