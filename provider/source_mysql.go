package provider

import "github.com/hashicorp/terraform-plugin-framework/resource/schema"

func mysqlBlock() schema.Block {
	return block("One MySQL or MariaDB database. The runner needs `mysql` and `mysqldump`, or `mariadb` and `mariadb-dump`.", attributes{
		"host":         text("Required, except in a pod, where it defaults to 127.0.0.1. A host name, an address or the path of a socket."),
		"port":         integer("Defaults to 3306."),
		"database":     text("Required. The database."),
		"user":         text("Required. A user with the [grants](../guides/engine-mysql.md#grants) to back up, or to restore."),
		"sslmode":      text("`disable`, `prefer`, `require`, `verify-ca` or `verify-full`. Defaults to `verify-full` with `sslrootcert`, and else to `prefer`."),
		"sslrootcert":  text("A PEM file of the authorities that vouch for the server."),
		"sslcert":      text("A PEM file of the client's certificate."),
		"sslkey":       text("A PEM file of the client's key."),
		"lock_timeout": text("How long to wait for a locked table before the run fails. Defaults to `5m`."),
	}, blocks{"password": secretBlock("The user's password."), "kubernetes": kubernetesBlock()})
}
