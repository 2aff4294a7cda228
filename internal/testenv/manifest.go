package testenv

import "testing"

// Admit has the API server judge a manifest for a collection of the namespace
// "agecask". A field that it does not know fails the test.
func (c *Cluster) Admit(t testing.TB, group, collection, manifest string) {
	t.Helper()
	if c.call("GET", "/api/v1/namespaces/agecask", "") != nil {
		Must(t, c.call("POST", "/api/v1/namespaces", "metadata: {name: agecask}"))
	}
	Must(t, c.call("POST", "/apis/"+group+"/namespaces/agecask/"+collection+"?dryRun=All&fieldValidation=Strict", manifest))
}
