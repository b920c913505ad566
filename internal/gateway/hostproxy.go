package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/gateway/inspect"
)

// readProxyConfig reads the host's proxy variables from env. Upper case takes precedence over lower case.
func readProxyConfig(env environ.List) *httpproxy.Config {
	getenv := func(name string) string { return cmp.Or(env.Get(name), env.Get(strings.ToLower(name))) }
	return &httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("ALL_PROXY")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("ALL_PROXY")),
		NoProxy:    getenv("NO_PROXY"),
	}
}

// trimScheme removes the scheme, which is optional, from the value of a proxy variable.
func trimScheme(value string) string {
	if _, authority, hasScheme := strings.Cut(value, "://"); hasScheme {
		return authority
	}
	return value
}

// findProxy returns the host's proxy for scheme and dest, or nil if there is none.
func (d *upstreamDialer) findProxy(scheme string, dest target) *url.URL {
	proxyURL, _ := d.proxyFunc(&url.URL{Scheme: scheme, Host: dest.String()}) // fails only under CGI
	return proxyURL
}

func (d *upstreamDialer) isProxied(dest target) bool {
	return d.findProxy("https", dest) != nil || d.findProxy("http", dest) != nil
}

// dialThroughProxy connects to dest through proxyURL. Its errors never contain the proxy's credentials.
func (d *upstreamDialer) dialThroughProxy(ctx context.Context, proxyURL *url.URL, dest target) (net.Conn, error) {
	dial := d.dialHTTPProxy
	if strings.HasPrefix(proxyURL.Scheme, "socks5") {
		dial = dialSOCKSProxy
	}
	conn, err := dial(ctx, proxyURL, dest)
	if err != nil {
		return nil, fmt.Errorf("connect through the host's proxy %s: %w", proxyURL.Host, err)
	}
	return conn, nil
}

func dialSOCKSProxy(ctx context.Context, proxyURL *url.URL, dest target) (net.Conn, error) {
	dialer, err := proxy.FromURL(proxyURL, new(net.Dialer))
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", dest.String())
}

func (d *upstreamDialer) dialHTTPProxy(ctx context.Context, proxyURL *url.URL, dest target) (net.Conn, error) {
	var dialer proxy.ContextDialer = new(net.Dialer)
	if proxyURL.Scheme == "https" {
		dialer = &tls.Dialer{Config: d.tlsConfig()}
	}
	conn, err := dialer.DialContext(ctx, "tcp", targetFromURL(proxyURL).String())
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if err := sendConnect(conn, proxyURL, dest); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// sendConnect sends a CONNECT request for dest on conn, and reads the response's header.
func sendConnect(conn io.ReadWriter, proxyURL *url.URL, dest target) error {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: dest.String()},
		Host:   dest.String(),
		Header: http.Header{},
	}
	if proxyURL.User != nil {
		request.Header.Set("Proxy-Authorization", formatProxyAuthorization(proxyURL))
	}
	if err := request.Write(conn); err != nil {
		return fmt.Errorf("send CONNECT: %w", err)
	}
	reader := bufio.NewReader(oneByteReader{io.LimitReader(conn, inspect.MaxHeaderBytes)})
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return errors.New("invalid response to CONNECT") // err could quote credentials that the proxy echoed
	}
	if code := response.StatusCode; code/100 != 2 {
		return fmt.Errorf("CONNECT returned %d %s", code, cmp.Or(http.StatusText(code), "(unknown status)"))
	}
	return nil
}

func formatProxyAuthorization(proxyURL *url.URL) string {
	password, _ := proxyURL.User.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(proxyURL.User.Username()+":"+password))
}

// oneByteReader keeps a bufio.Reader from reading past the proxy's response into the server's banner.
type oneByteReader struct{ io.Reader }

func (r oneByteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
