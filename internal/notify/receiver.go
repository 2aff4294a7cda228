package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agecask/terraform-provider-agecask/internal/egress"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

const requestTimeout = 10 * time.Second

// receiver is a notification with its secrets read. None of its errors holds
// any part of the URL or of an answer: even the host may be the secret.
type receiver struct {
	client *http.Client
	url    secret.Value
	// signer is set for a webhook.
	signer *standardwebhooks.Webhook
}

// NewTransport returns what a process sends through.
func NewTransport(p *runner.Process) http.RoundTripper {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}
	p.Egress.Restrict(transport)
	return transport
}

func openReceiver(site *runner.Site, transport http.RoundTripper, n spec.Notification) (r receiver, err error) {
	if n, err = runner.Admit(site, n); err != nil {
		return r, err
	}
	r.client = &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if r.url, err = secret.Resolve(n.Receiver().URL); err != nil {
		return r, fmt.Errorf("url: %w", err)
	}
	switch parsed, err := url.Parse(r.url.Reveal()); {
	case err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return r, errors.New("url: the secret is not one URL that starts with https://")
	case parsed.Scheme == "http" && !n.Receiver().AllowsHTTP():
		return r, errors.New("url: it starts with http://, so anyone on the way could read it; use https://, or set allow_http")
	}
	if n.Webhook != nil {
		if r.signer, err = newSigner(n.Webhook.SigningKey); err != nil {
			return r, fmt.Errorf("signing_key: %w", err)
		}
	}
	return r, nil
}

func newSigner(ref *spec.Secret) (*standardwebhooks.Webhook, error) {
	key, err := secret.Resolve(ref)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(key.Reveal(), "whsec_") {
		return standardwebhooks.NewWebhookRaw([]byte(key.Reveal()))
	}
	signer, err := standardwebhooks.NewWebhook(key.Reveal())
	if err != nil {
		return nil, errors.New("what follows whsec_ is not base64")
	}
	return signer, nil
}

func (r receiver) post(ctx context.Context, m Message) error {
	header := http.Header{"Content-Type": {"application/json"}}
	if r.signer == nil {
		body, err := m.slackBody()
		if err != nil {
			return err
		}
		return r.call(ctx, http.MethodPost, header, body)
	}
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := r.signer.Sign(m.ID, now, body)
	if err != nil {
		return err
	}
	header.Set(standardwebhooks.HeaderWebhookID, m.ID)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return r.call(ctx, http.MethodPost, header, body)
}

func (r receiver) ping(ctx context.Context) error {
	return r.call(ctx, http.MethodGet, http.Header{}, nil)
}

func (r receiver) call(ctx context.Context, method string, header http.Header, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, r.url.Reveal(), bytes.NewReader(body))
	if err != nil {
		return causeOf(err)
	}
	request.Header = header
	header.Set("User-Agent", "agecask/"+version.Number)
	response, err := r.client.Do(request)
	if err != nil {
		return causeOf(err)
	}
	defer response.Body.Close()
	switch answer := fmt.Sprintf("the receiver answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)); response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return errors.New(answer + ", and redirects are not followed; give the final URL")
	default:
		return errors.New(answer)
	}
}

// causeOf says in words of its own why a request failed. The libraries' errors quote the URL, the host or the answer.
func causeOf(err error) error {
	if refusal, ok := errors.AsType[egress.Refusal](err); ok {
		return refusal
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the receiver's name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the receiver's certificate is not trusted, has expired, or is for another name")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("the receiver cannot be reached: %w", errno)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return fmt.Errorf("the receiver did not answer within %s", requestTimeout)
	}
	return errors.New("the connection to the receiver broke, or it does not speak the URL's protocol")
}
