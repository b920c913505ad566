package policy

import (
	"path"
	"slices"
	"strings"
)

// The conventional names of files that hold credentials, in lower case.
var (
	secretBaseNames = []string{
		".envrc", ".flaskenv", ".dev.vars", ".secrets", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf",
		".git-credentials", ".htpasswd", ".vault-token", ".s3cfg", ".boto", ".dockercfg", ".terraformrc", "kubeconfig",
		"credentials.json", ".credentials.json", "credentials.toml", "credentials.yml", "credentials.yaml",
		"credentials.tfrc.json", "application_default_credentials.json", "serviceaccountkey.json",
		"secrets.json", "secrets.toml", "secrets.yml", "secrets.yaml",
	}
	secretSuffixes = []string{
		".env", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".kubeconfig",
		".tfstate", ".tfstate.backup", ".tfvars", ".tfvars.json",
	}
	secretPrefixes     = []string{".env.", ".env-", ".env_", ".env~", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}
	secretJSONPrefixes = []string{"client_secret", "service-account", "service_account"}
	secretPaths        = []string{".aws/credentials", ".cargo/credentials", ".gem/credentials", ".docker/config.json",
		".kube/config"}

	// templateExtensions mark a template as the final component of a name, as in .env.example.
	templateExtensions = []string{"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}
	// templateInfixes mark a template as the penultimate component of a name, as in config.example.key.
	templateInfixes = []string{"example", "sample", "template"}
	// certificateWords mark a PEM file as a certificate if they are the last word before the extension.
	certificateWords = []string{
		"ca", "cacert", "cacerts", "cert", "certs", "certificate", "chain", "fullchain", "roots",
	}
	// sourceExtensions belong to source code and documents, such as .env.d.ts and id_rsa_test.go.
	sourceExtensions = []string{".go", ".js", ".mjs", ".ts", ".py", ".rb", ".rs", ".java", ".c", ".h", ".md"}
)

// IsSecretFileName reports whether file, a slash-separated path, has a name
// that conventionally holds credentials. Templates such as .env.example do not.
func IsSecretFileName(file string) bool {
	file = strings.ToLower(file)
	name := path.Base(file)
	extension := path.Ext(name)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case slices.Contains(strings.Split(path.Dir(file), "/"), ".ssh"):
		return extension != ".pub" && name != "known_hosts"
	case strings.HasPrefix(name, "id_") && extension == ".pub":
		return false
	case extension == ".pem":
		if name == "public.pem" || isCertificateName(strings.TrimSuffix(name, extension)) {
			return false
		}
	case slices.Contains(secretBaseNames, name):
	case slices.ContainsFunc(secretSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }):
	case slices.ContainsFunc(secretPrefixes, hasPrefix) && !slices.Contains(sourceExtensions, extension):
	case extension == ".json" && slices.ContainsFunc(secretJSONPrefixes, hasPrefix):
	case slices.Contains(secretPaths, path.Base(path.Dir(file))+"/"+name):
	default:
		return false
	}
	return !isTemplateName(name)
}

// isTemplateName reports whether a whole component of name marks it as a template.
func isTemplateName(name string) bool {
	for _, prefix := range []string{".env-", ".env_"} {
		if suffix, found := strings.CutPrefix(name, prefix); found {
			name = ".env." + suffix
		}
	}
	components := strings.Split(name, ".")
	last := len(components) - 1
	if last == 0 {
		return false
	}
	// In .env.sample.production, the final component names an environment and not a file type.
	return slices.Contains(templateExtensions, components[last]) ||
		(!strings.HasPrefix(name, ".env.") && slices.Contains(templateInfixes, components[last-1]))
}

// isCertificateName reports whether stem, a PEM file's name without its extension, denotes a certificate.
func isCertificateName(stem string) bool {
	lastWord := stem[strings.LastIndexAny(stem, ".-_")+1:]
	isHostName := strings.HasSuffix(stem, ".ca")
	return slices.Contains(certificateWords, lastWord) && !isHostName &&
		!strings.Contains(stem, "key") && !strings.Contains(stem, "priv")
}
