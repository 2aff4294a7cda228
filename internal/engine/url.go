package engine

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// URLForm is how a command line names a new database of one engine.
type URLForm struct {
	Schemes []string
	// PasswordVariable holds what the URL may not.
	PasswordVariable string
	// Usage is the error for a text of another form, which is never quoted.
	Usage error
}

// TargetURL is a URL of a URLForm. The engine takes the parameters that it knows, and then calls Check.
type TargetURL struct {
	*url.URL
	Database   string
	Password   *spec.Secret
	parameters url.Values
}

// strayPassword finds one that url.Parse does not: it holds a / ? or #, or is in a parameter's own URL.
var strayPassword = regexp.MustCompile(`(?s):.*:.*@`)

// Parse refuses a URL with a password.
func (f URLForm) Parse(text string) (TargetURL, error) {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(f.Schemes, u.Scheme) {
		return TargetURL{}, f.Usage
	}
	t := TargetURL{URL: u, Database: strings.TrimPrefix(u.Path, "/")}
	if t.parameters, err = url.ParseQuery(u.RawQuery); err != nil { // Query would drop the parameter, which may be about TLS
		return TargetURL{}, errors.New("the URL's parameters are malformed")
	}
	if _, has := u.User.Password(); has || t.parameters.Has("password") {
		return TargetURL{}, fmt.Errorf("%w; set %s", spec.ErrPasswordInURL, f.PasswordVariable)
	}
	if strayPassword.MatchString(text) {
		return TargetURL{}, fmt.Errorf("%w; set %s, and write any other @ after a colon as %%40", spec.ErrPasswordInURL, f.PasswordVariable)
	}
	if os.Getenv(f.PasswordVariable) != "" {
		t.Password = &spec.Secret{Env: f.PasswordVariable}
	}
	return t, nil
}

// Take returns a parameter, or nothing.
func (t TargetURL) Take(name string) string {
	defer t.parameters.Del(name)
	return t.parameters.Get(name)
}

// TakePort returns the parameter "port" or else the URL's own, if there is one.
func (t TargetURL) TakePort() *int {
	for _, text := range []string{t.Take("port"), t.Port()} {
		if text != "" {
			port, _ := strconv.Atoi(text) // not a number is port 0, which Check refuses
			return &port
		}
	}
	return nil
}

// Check refuses a parameter that was not taken, and a block that could not be declared.
func (t TargetURL) Check(withBlock spec.Source) error {
	if len(t.parameters) > 0 {
		return fmt.Errorf("the URL's parameter %q is not supported", slices.Sorted(maps.Keys(t.parameters))[0])
	}
	withBlock.Name, withBlock.Runner = "into", "none"
	return withBlock.Validate().Err()
}
