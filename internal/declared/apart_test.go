package declared

import (
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func TestS3StoreAndDestinationShareNoPrefix(t *testing.T) {
	inBucket := spec.Destination{Name: "main", S3: &spec.S3{Bucket: "backups", Prefix: "/prod/", Endpoint: "https://one.example"}}
	for address, apart := range map[string]bool{
		"s3://backups/prod": false, "s3://backups/prod/store/": false, "s3://backups": false, "s3://backups/prod/x?endpoint=https://alias.example": false,
		"s3://backups/production": true, "s3://backups-2/prod": true, "/backups/prod": true, "postgres://db/backups": true,
	} {
		if err := CheckApart(inBucket, address); (err == nil) != apart {
			t.Errorf("%s: %v", address, err)
		}
	}
	if err := CheckApart(directory("main", "/"), "postgres://db/backups"); err != nil {
		t.Errorf("an address is taken for a path: %v", err)
	}
}
