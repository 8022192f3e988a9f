# shellcheck shell=bash
# Installers shared by scripts/servers, scripts/lint and .ci/run.
# A folder in the cache carries its version in its name and counts as
# installed only once it holds .installed, so an interrupted install is redone.

cache=${REEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/reel}

say() { echo "$*" >&2; }

die() {
	say "error: $*"
	exit 1
}

# quietly COMMAND… shows the command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || die "$1 failed:"$'\n'"$output"
}

# from_apt PROGRAM PACKAGE… installs system packages unless PROGRAM is there.
from_apt() {
	local program=$1 apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
	shift
	command -v "$program" >/dev/null && return
	command -v apt-get >/dev/null || die "$program is missing: install it (on Debian: $*)"
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	# apt-get update does not wait for another, so scripts that run side by side take turns.
	mkdir -p "$cache"
	apt=(flock "$cache/apt.lock" "${apt[@]}")
	say "installing $*"
	quietly "${apt[@]}" update
	quietly "${apt[@]}" install -y --no-install-recommends "$@"
}

# from_conda DIR PACKAGE=VERSION… installs programs into DIR/bin.
from_conda() {
	local target=$1
	shift
	[[ -e $target/.installed ]] && return
	command -v micromamba >/dev/null || die "micromamba is missing: install it to get $*"
	say "installing $*"
	rm -rf "$target"
	quietly micromamba create -y -r "$cache/conda" -p "$target" -c conda-forge "$@"
	touch "$target/.installed"
}

# from_maven DIR GROUP:ARTIFACT:VERSION… copies jars and what they need into DIR/libs.
# With --alone before the jars, it leaves out what they need.
from_maven() {
	local target=$1 jar group artifact version exclusions=
	shift
	if [[ $1 == --alone ]]; then
		exclusions='<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>'
		shift
	fi
	from_apt java default-jre-headless
	[[ -e $target/.installed ]] && return
	from_apt mvn maven
	say "installing $*"
	rm -rf "$target"
	mkdir -p "$target"
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>reel</groupId><artifactId>jars</artifactId><version>0</version><dependencies>'
		for jar; do
			IFS=: read -r group artifact version <<<"$jar"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version>$exclusions</dependency>"
		done
		echo '</dependencies></project>'
	} >"$target/pom.xml"
	quietly mvn -B -q -f "$target/pom.xml" -DoutputDirectory="$target/libs" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch "$target/.installed"
}

# from_pypi DIR [PIP_OPTION…] PACKAGE==VERSION… makes DIR a virtual environment that holds them.
from_pypi() {
	local target=$1
	shift
	[[ -e $target/.installed ]] && return
	from_apt python3 python3 python3-venv
	say "installing $*"
	rm -rf "$target"
	quietly python3 -m venv "$target"
	quietly "$target/bin/pip" install "$@"
	touch "$target/.installed"
}
