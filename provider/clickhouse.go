package provider

import "github.com/hashicorp/terraform-plugin-framework/resource/schema"

func clickHouseBlock() schema.Block {
	return block("One ClickHouse database. Its server writes and reads the backup itself, in a bucket.", attributes{
		"url":        text("Required. The HTTP interface of one server, not a load balancer, such as `https://clickhouse.example.com:8443`."),
		"allow_http": flag("Allow a URL that is not HTTPS."),
		"ca_file":    text("A PEM file with the only certificate authorities to trust."),
		"database":   text("Required. The database."),
		"user":       text("Required. A user with `BACKUP` on it, and `SELECT` on `system.backups` and `system.processes`."),
		"mode":       text("`staged`, the default, makes an ordinary encrypted backup. `direct` has the server write into the destination: that data is neither encrypted nor hashed by agecask, and never proven."),
	}, blocks{
		"password": secretBlock("The user's password."),
		"staging": block("Required. Where plaintext lies during a backup or restore: a trusted bucket without versioning, apart from every destination.", attributes{
			"bucket":          text("Required. The bucket's name."),
			"prefix":          text("Where in the bucket."),
			"region":          text("The bucket's region."),
			"endpoint":        text("The URL of a provider other than AWS."),
			"server_endpoint": text("That URL as the ClickHouse server reaches it, if it differs."),
			"path_style":      flag("Put the bucket in the URL's path. Defaults to `true` with an endpoint."),
			"allow_http":      flag("Allow an endpoint that is not HTTPS."),
			"ca_file":         text("A PEM file with the only certificate authorities that the runner trusts for the endpoint."),
		}, blocks{
			"access_key_id":     secretBlock("Required. The key that the runner and the server both use for staging."),
			"secret_access_key": secretBlock("Required. Goes with `access_key_id`."),
		}),
	})
}
