// Package e2e tests and measures the two binaries as users run them: under
// Terraform and OpenTofu, against MinIO and PostgreSQL.
package e2e
