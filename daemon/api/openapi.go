package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

// object is a part of the OpenAPI document, which is only ever written.
type object = map[string]any

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// describe returns the OpenAPI 3.1 description of routes.
func describe(routes []route) (json.RawMessage, error) {
	failure, err := content(reflect.TypeFor[apistore.Failure](), nil)
	paths := map[string]object{}
	for _, r := range routes {
		method, path, _ := strings.Cut(r.pattern, " ")
		operation, operationErr := r.operation(path)
		if err = errors.Join(err, operationErr); paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = operation
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "agecask", "version": version.Number, "description": "A token's workspace is the only one that it sees."},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"failure": object{"description": "A refusal or a failure.", "content": failure}},
		},
	})
}

func (r route) operation(path string) (object, error) {
	parameters := []object{}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range r.query {
		parameters = append(parameters, object{"name": p.name, "in": "query", "required": p.required, "description": p.description, "schema": object{"type": cmp.Or(p.form, "string")}})
	}
	success := object{"description": http.StatusText(r.status)}
	responses := object{strconv.Itoa(r.status): success}
	for _, status := range statuses {
		responses[strconv.Itoa(status)] = object{"$ref": "#/components/responses/failure"}
	}
	operation := object{
		"operationId": r.id, "summary": r.summary, "tags": []string{strings.TrimSuffix(strings.Split(path, "/")[2], ".json")},
		"description": fmt.Sprintf("Takes the role %s.", r.needs.Needs()), "x-role": r.needs.Needs(), "parameters": parameters, "responses": responses,
	}
	var answerErr, bodyErr error
	if r.answer != nil {
		success["content"], answerErr = content(r.answer, r.declaration)
	}
	if r.body != nil {
		body := object{"required": true}
		body["content"], bodyErr = content(r.body, nil)
		operation["requestBody"] = body
	}
	return operation, errors.Join(answerErr, bodyErr)
}

func content(of, declaration reflect.Type) (object, error) {
	if of == reflect.TypeFor[octets]() {
		return object{"application/octet-stream": object{}}, nil
	}
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[json.RawMessage](): {Type: "object"},
		reflect.TypeFor[spec.Cleartext]():  {Type: "string", WriteOnly: true},
		reflect.TypeFor[token.Role]():      enum(token.Roles),
		reflect.TypeFor[apistore.Code]():   enum(slices.Sorted(maps.Keys(statuses))),
	}}
	var err error
	if declaration != nil {
		if options.TypeSchemas[reflect.TypeFor[spec.Declaration]()], err = jsonschema.ForType(declaration, options); err != nil {
			return nil, err
		}
	}
	schema, err := jsonschema.ForType(of, options)
	if of == reflect.TypeFor[spec.Restore]() && err == nil { // a review spells out the options that a wish may leave out
		schema.Required = []string{"target"}
	}
	return object{"application/json": object{"schema": schema}}, err
}

func enum[T ~string](values []T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}
