package credentials

import "testing"

func TestRedact(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ input, expected string }{
		"password":           {`"https://al:pw@h.test/a"`, `"https://h.test/a"`},
		"token as user name": {"git+https://ghp_1@h.test/a", "git+https://h.test/a"},
		"unescaped at sign":  {"http://al@x.test:p@w@h.test/@s/a", "http://h.test/@s/a"},
		"upper case, IPv6":   {"HTTPS://tok@[::1]/", "HTTPS://[::1]/"},
		"Java properties":    {`https\://al\:pw@h.test\:1/.error=`, `https\://h.test\:1/.error=`},
		"two URLs, CRLF":     {"http://a:b@c/\r\nssh://d:e@f/\r\n", "http://c/\r\nssh://f/\r\n"},
		"query tokens":       {"https://h/a?v=1&access_token=abc&X-Sig=d", "https://h/a?v=1&access_token=xxx&X-Sig=x"},
		"binary":             {"http://al:password1@h/\x00:password1", "http://xxxxxxxxxxxx@h/\x00:xxxxxxxxx"},
		"Basic header":       {"\x00authorizationBasic YWxpY2U6cHc=\x01", "\x00authorizationBasic xxxxxxxxxxxx\x01"},
		"Bearer header":      {"\xffBearer 0123456789abcdef\x01", "\xffBearer xxxxxxxxxxxxxxxx\x01"},
		"SSH user name":      {"ssh://git@h.test/a", "ssh://git@h.test/a"},
		"scoped package":     {"https://h.test/@s/a@1", "https://h.test/@s/a@1"},
		"address after URL":  {`["https://h.test","al@h.test"]`, `["https://h.test","al@h.test"]`},
		"prose":              {"\x00Basic authentication", "\x00Basic authentication"},
		"empty":              {"", ""},
	} {
		t.Run(name, func(t *testing.T) {
			input := []byte(test.input)
			redacted, found := Redact(input)
			if string(redacted) != test.expected || found != (test.input != test.expected) {
				t.Errorf("Redact(%q) = %q, %t; expected %q", test.input, redacted, found, test.expected)
			}
			if string(input) != test.input {
				t.Errorf("Redact modified its input to %q", input)
			}
		})
	}
}
