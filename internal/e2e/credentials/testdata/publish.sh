# shellcheck shell=sh
# Each function publishes version 1.0.0 of a package under $WWW. They run in subshells.

enter_source() { mkdir -p "$WWW/source/$1" && cd "$WWW/source/$1" || exit; }

# publish_git NAME publishes the working directory as /git/NAME.git.
publish_git() {
	git init -q -b main && git add . && git commit -qm release && git tag v1.0.0
	git clone -q --bare . "$WWW/git/$1.git"
}

# The packages are dep (registry), tardep (tarball URL) and gitdep (git).
publish_npm() (
	mkdir -p "$WWW/npm" "$WWW/public"
	for name in dep tardep gitdep; do
		enter_source "$name/package"
		echo "{\"name\":\"$name\",\"version\":\"1.0.0\"}" >package.json
		echo "module.exports = '$name'" >index.js
		tar -czf "$WWW/public/$name-1.0.0.tgz" -C .. package
	done
	publish_git gitdep
	integrity=sha512-$(openssl dgst -sha512 -binary "$WWW/public/dep-1.0.0.tgz" | base64 -w0)
	shasum=$(sha1sum <"$WWW/public/dep-1.0.0.tgz" | cut -c-40)
	cat >"$WWW/npm/dep" <<-END
		{"name":"dep","dist-tags":{"latest":"1.0.0"},"time":{"1.0.0":"2020-01-01T00:00:00Z"},
		"versions":{"1.0.0":{"name":"dep","version":"1.0.0",
		"dist":{"tarball":"$URL/public/dep-1.0.0.tgz","integrity":"$integrity","shasum":"$shasum"}}}}
	END
)

# The modules are example.test/dep (proxy) and example.test/public/gitdep (git, found through a go-import tag).
publish_go() (
	enter_source example.test/dep@v1.0.0
	echo 'module example.test/dep' >go.mod
	echo 'package dep' >dep.go
	versions=$WWW/go/example.test/dep/@v
	mkdir -p "$versions" "$WWW/public"
	cp go.mod "$versions/v1.0.0.mod"
	echo v1.0.0 >"$versions/list"
	echo '{"Version":"v1.0.0"}' >"$versions/v1.0.0.info"
	git init -q && git add . && git commit -qm release
	git archive --prefix=example.test/dep@v1.0.0/ -o "$versions/v1.0.0.zip" HEAD

	enter_source gitdep
	echo 'module example.test/public/gitdep' >go.mod
	echo 'package gitdep' >dep.go
	publish_git gitdep
	echo "<meta name=\"go-import\" content=\"example.test/public/gitdep git $AUTH_URL/git/gitdep.git\">" \
		>"$WWW/public/gitdep"
)

# The crates are dep (sparse registry, whose download URL has the password) and gitdep (git).
publish_cargo() (
	for name in dep gitdep; do
		enter_source "$name-1.0.0"
		mkdir src && touch src/lib.rs
		printf '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n' "$name" >Cargo.toml
	done
	publish_git gitdep
	mkdir -p "$WWW/crates/dep/1.0.0" "$WWW/public/3/d"
	tar -czf "$WWW/crates/dep/1.0.0/download" -C .. dep-1.0.0
	checksum=$(sha256sum <"$WWW/crates/dep/1.0.0/download" | cut -c-64)
	cd "$WWW/public" || exit
	echo "{\"name\":\"dep\",\"vers\":\"1.0.0\",\"deps\":[],\"cksum\":\"$checksum\",\"features\":{}}" >3/d/dep
	echo "{\"dl\":\"$AUTH_URL/crates\"}" >config.json
)

# The artifact is the parent POM test:dep, which Maven resolves without any plugin.
publish_maven() (
	mkdir -p "$WWW/maven/test/dep/1.0.0"
	cat >"$WWW/maven/test/dep/1.0.0/dep-1.0.0.pom" <<-END
		<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>dep</artifactId>
		<version>1.0.0</version><packaging>pom</packaging></project>
	END
)

# The packages are dep (index), urldep (wheel URL) and gitdep (git, with an in-tree build backend).
publish_python() (
	for name in dep urldep gitdep; do
		enter_source "$name"
		info=$name-1.0.0.dist-info wheel=$name-1.0.0-py3-none-any.whl
		mkdir -p "$info" "$WWW/simple/$name"
		touch "$name.py" "$info/RECORD"
		printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1.0.0\n' "$name" >"$info/METADATA"
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
		printf '%s,,\n' "$name.py" "$info/METADATA" "$info/WHEEL" "$info/RECORD" >"$info/RECORD"
		python3 -m zipfile -c "$WWW/simple/$name/$wheel" "$name.py" "$info"
		echo "<!DOCTYPE html><a href=\"$wheel\">$wheel</a>" >"$WWW/simple/$name/index.html"
	done
	cp "$WWW/simple/gitdep/$wheel" .
	printf '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n' >pyproject.toml
	printf 'import shutil\ndef build_wheel(out, *a, **k):\n shutil.copy("%s", out)\n return "%s"\n' \
		"$wheel" "$wheel" >backend.py
	publish_git gitdep
)
