package clickhouse

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	maxAnswerSize = 16 << 20
	// askPatience is for statements that only look something up, or start something.
	askPatience = time.Minute
)

// client runs statements over the HTTP interface.
type client struct {
	spec.ClickHouse
	password secret.Value
	http     *http.Client
}

func newClient(settings spec.ClickHouse) (client, error) {
	password, err := secret.Resolve(settings.Password)
	if err != nil {
		return client{}, fmt.Errorf("password: %w", err)
	}
	transport := &http.Transport{DisableKeepAlives: true}
	if settings.CAFile != "" {
		pem, err := os.ReadFile(settings.CAFile)
		if err != nil {
			return client{}, fmt.Errorf("ca_file: %w", err)
		}
		if transport.TLSClientConfig = (&tls.Config{RootCAs: x509.NewCertPool()}); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return client{}, fmt.Errorf("ca_file: %s holds no PEM certificate", settings.CAFile)
		}
	}
	neverFollow := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client{settings, password, &http.Client{Transport: transport, CheckRedirect: neverFollow}}, nil
}

// ask runs a short statement whose answer has rows of so many columns.
func (c client) ask(ctx context.Context, columns int, statement string) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	rows, err := c.run(ctx, url.Values{}, statement)
	for _, row := range rows {
		if len(row) != columns {
			return nil, c.notClickHouse("in another form than was asked for")
		}
	}
	return rows, err
}

// askRow is ask for an answer of exactly one row.
func (c client) askRow(ctx context.Context, columns int, statement string) ([]string, error) {
	rows, err := c.ask(ctx, columns, statement)
	if err == nil && len(rows) != 1 {
		err = c.notClickHouse("in another form than was asked for")
	}
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

func (c client) notClickHouse(how string) error {
	return fmt.Errorf("%s answered %s; url must be ClickHouse's HTTP interface", c.Server(), how)
}

// run sends the statement in the body: it may hold a key, and URLs are logged.
func (c client) run(ctx context.Context, parameters url.Values, statement string) ([][]string, error) {
	parameters.Set("default_format", "TabSeparated")
	parameters.Set("wait_end_of_query", "1") // or a late failure would come with status 200
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"?"+parameters.Encode(), strings.NewReader(statement))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.User, c.password.Reveal())
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("reaching %s: %w", c.Server(), err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the answer of %s: %w", c.Server(), err)
	case response.Header.Get("X-ClickHouse-Exception-Code") != "":
		return nil, parseException(string(body))
	case response.StatusCode != http.StatusOK:
		return nil, c.notClickHouse(fmt.Sprintf("with HTTP status %d", response.StatusCode))
	case len(body) > maxAnswerSize:
		return nil, fmt.Errorf("the answer of %s is over %d MiB", c.Server(), maxAnswerSize>>20)
	}
	return parseRows(string(body)), nil
}

var (
	escape   = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "`", "\\`")
	unescape = strings.NewReplacer(`\\`, `\`, `\'`, `'`, "\\`", "`", `\"`, `"`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\b`, "\b", `\f`, "\f", `\0`, "\x00", `\N`, "")
)

func literal(text string) string { return "'" + escape.Replace(text) + "'" }

func identifier(name string) string { return "`" + escape.Replace(name) + "`" }

// parseRows reads TabSeparated. NULL is empty.
func parseRows(text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i := range row {
			row[i] = unescape.Replace(row[i])
		}
		rows = append(rows, row)
	}
	return rows
}

// exception is all that is kept of a server's error, whose text may repeat the statement with its key.
type exception struct{ code, name, hint string }

func (e exception) Error() string {
	return fmt.Sprintf("ClickHouse error %s (%s): %s", e.code, e.name, e.hint)
}

var (
	exceptionCode = regexp.MustCompile(`Code: (\d{1,4})\.`)
	exceptionName = regexp.MustCompile(`\(([A-Z][A-Z0-9]{1,15}(?:_[A-Z0-9]{1,15})+|READONLY|ABORTED)\)(?: \(version |,|\s*$)`)
	missingGrant  = regexp.MustCompile(`necessary to have (?:the )?grant ([A-Z][A-Z0-9 ,]{1,60}?)(?:\(| ON )`)
)

// hints map what an error's text holds to our own words. The first that matches counts.
var hints = [][2]string{
	{"(AUTHENTICATION_FAILED)", "the user or password is wrong"},
	{"(REQUIRED_PASSWORD)", "the user needs a password"},
	{"(SYNTAX_ERROR)", "the server does not understand the statement"},
	{"(READONLY)", "only reading is allowed"},
	{"(QUERY_WAS_CANCELLED)", "it was killed on the server"},
	{"(NOT_ENOUGH_SPACE)", "the server's disk is full"},
	{"(UNKNOWN_TABLE)", "a table that is named does not exist"},
	{"(UNKNOWN_DATABASE)", "a database that is named does not exist"},
	{"(UNACCEPTABLE_URL)", "the server's remote_url_allow_hosts lacks the bucket's host"},
	{"Connection refused", "the server could not connect; if it reaches the bucket at another address than the runner does, set server_endpoint"},
	{"Not found address of host", "the server could not resolve a host; if it reaches the bucket by another name than the runner does, set server_endpoint"},
	{"(S3_ERROR)", "the server could not use the bucket; check that it reaches the endpoint, and that the staging key may read and write there"},
}

func parseException(text string) exception {
	e := exception{"unknown", "unnamed", "its text may hold secrets, so it is only in the server's log"}
	if match := exceptionCode.FindStringSubmatch(text); match != nil {
		e.code = match[1]
	}
	if matches := exceptionName.FindAllStringSubmatch(text, -1); matches != nil {
		e.name = matches[len(matches)-1][1]
	}
	if match := missingGrant.FindStringSubmatch(text); match != nil && e.name == "ACCESS_DENIED" {
		e.hint = "the user lacks the grant " + match[1]
		return e
	}
	for _, hint := range hints {
		if strings.Contains(text, hint[0]) {
			e.hint = hint[1]
			break
		}
	}
	return e
}
