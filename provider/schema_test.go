package provider

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
)

// typeOf is the Terraform type that a Go type's JSON has.
func typeOf(t reflect.Type) tftypes.Type {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return typeOf(t.Elem())
	case kind == reflect.String || t.Implements(reflect.TypeFor[json.Marshaler]()):
		return tftypes.String
	case kind == reflect.Bool:
		return tftypes.Bool
	case kind == reflect.Slice:
		return tftypes.List{ElementType: typeOf(t.Elem())}
	case kind == reflect.Struct:
		return objectOf(t)
	}
	return tftypes.Number
}

func objectOf(structs ...reflect.Type) tftypes.Object {
	object := tftypes.Object{AttributeTypes: map[string]tftypes.Type{}}
	for _, t := range structs {
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && field.Tag.Get("terraform") != "-" {
				object.AttributeTypes[name] = typeOf(field.Type)
			}
		}
	}
	return object
}

// An attribute without a field would be dropped in silence, and a field without an attribute could not be set.
func TestSchemasAndStructsHaveTheSameFields(t *testing.T) {
	schemas, err := providerserver.NewProtocol6(New())().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	if err != nil || len(schemas.Diagnostics) > 0 {
		t.Fatal(err, schemas.Diagnostics)
	}
	type timeouts struct {
		Timeouts struct {
			Create string `json:"create"`
		} `json:"timeouts"`
	}
	declaration := reflect.TypeFor[identity]()
	structs := map[string][]reflect.Type{
		"provider":               {reflect.TypeFor[settings]()},
		"agecask_runner":         {declaration, reflect.TypeFor[spec.Runner]()},
		"agecask_recipient":      {declaration, reflect.TypeFor[spec.Recipient]()},
		"agecask_destination":    {declaration, reflect.TypeFor[spec.Destination]()},
		"agecask_source":         {declaration, reflect.TypeFor[spec.Source]()},
		"agecask_schedule":       {declaration, reflect.TypeFor[spec.Schedule]()},
		"agecask_drill":          {declaration, reflect.TypeFor[spec.Drill]()},
		"agecask_databases":      {reflect.TypeFor[databasesConfig](), reflect.TypeFor[status.Databases]()},
		"agecask_hold":           {declaration, reflect.TypeFor[spec.Hold]()},
		"agecask_notification":   {declaration, reflect.TypeFor[spec.Notification]()},
		"agecask_restore":        {reflect.TypeFor[restoreConfig](), reflect.TypeFor[shownReceipt](), reflect.TypeFor[timeouts]()},
		"agecask_status":         {reflect.TypeFor[statusQuery](), reflect.TypeFor[shownStatus]()},
		"agecask_artifacts":      {reflect.TypeFor[spec.Listing](), reflect.TypeFor[catalog.Page]()},
		"agecask_restore_review": {reflect.TypeFor[spec.Restore](), reflect.TypeFor[reviewResult]()},
	}
	all := map[string]*tfprotov6.Schema{"provider": schemas.Provider}
	maps.Copy(all, schemas.ResourceSchemas)
	maps.Copy(all, schemas.DataSourceSchemas)
	for name, schema := range all {
		if want := objectOf(structs[name]...); !schema.ValueType().Equal(want) {
			t.Errorf("%s:\nschema %s\nstruct %s", name, schema.ValueType(), want)
		}
	}
}
