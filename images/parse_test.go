package images

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestClassify(t *testing.T) {
	t.Parallel()
	for expected, refs := range map[Kind]string{
		KindRecipe:       "default",
		KindReference:    "node node:26 docker/dockerfile registry.test:5000/Dockerfile ./image.tar@sha256:0",
		KindArchive:      "image.tar ./a:b.TGZ /a/b.tar.gz",
		KindDockerfile:   ". ./ci dockerfile Dockerfile.dev ci/Containerfile test.Dockerfile",
		KindDevcontainer: "devcontainer .devcontainer a/.devcontainer.json",
	} {
		for ref := range strings.FieldsSeq(refs) {
			if actual := Classify(ref); actual != expected {
				t.Errorf("Classify(%q) = %s, expected %s", ref, actual, expected)
			}
		}
	}
}

func TestListCopySources(t *testing.T) {
	t.Parallel()
	for dockerfile, expected := range map[string]string{
		"FROM a\nRUN b":                              "",
		"COPY":                                       "",
		"copy --chown=1 ./a ../b/ /c":                "a b",
		"ADD a \\\n# comment\n\n b /c":               "a b",
		`COPY ["a", "b*", "/c"]`:                     "a b*",
		"COPY --from=build a /b":                     "",
		"COPY . .":                                   matchAll,
		"COPY $NAME /b":                              matchAll,
		"# escape=`\nCOPY a /b":                      matchAll,
		"RUN --mount=target=/src make":               matchAll,
		"RUN --mount=type=cache,target=/cache make ": "",
	} {
		if actual := strings.Join(listCopySources(dockerfile), " "); actual != expected {
			t.Errorf("listCopySources(%q) = %q, expected %q", dockerfile, actual, expected)
		}
	}
}

func TestListBaseImagesExpandsArguments(t *testing.T) {
	t.Parallel()
	const dockerfile = "ARG A=\"a\"\nARG B=b\nFROM --platform=x $A:1 AS build\nFROM ${B}:2"
	actual := listBaseImages(dockerfile, map[string]string{"B": "c"})
	if expected := []string{"a:1", "c:2"}; !slices.Equal(actual, expected) {
		t.Errorf("base images = %q, expected %q", actual, expected)
	}
}

func TestInvalidDevcontainersAreRejected(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]string{
		`{`:                                    "devcontainer.json",
		`{"dockerComposeFile": "a"}`:           "has neither",
		strings.Repeat("[", maxBracketCount+1): "over 10,000",
		`{"build": {"dockerfile": "Dockerfile", "context": "../.."}}`:             "outside the workspace",
		`{"dockerFile": "Dockerfile", "build": {"args": {"A": "${localEnv:A}"}}}`: "uses a variable",
	} {
		f := newFixture(t)
		f.writeFile(".devcontainer/Dockerfile", "FROM scratch")
		f.writeFile(".devcontainer/devcontainer.json", content)
		_, err := f.resolveImage(devcontainerAlias)
		assertErrorContains(t, err, expected)
	}
}

func TestInputsListsTheFilesThatDefineAnImage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeFile("ci/Dockerfile", "")
	f.writeFile(".devcontainer.json", "\ufeff{\"build\": {\"dockerfile\": \"ci/Dockerfile\"},}\r\n// comment")
	dockerfile := filepath.Join(f.request.Root, "ci/Dockerfile")
	for ref, expected := range map[string][]string{
		"node": nil, "./ci": {dockerfile}, devcontainerAlias: {f.request.Root + "/.devcontainer.json", dockerfile},
	} {
		if actual := ListInputFiles(ref, f.request.Root); !slices.Equal(actual, expected) {
			t.Errorf("inputs of %s = %q, expected %q", ref, actual, expected)
		}
	}
}
