# shellcheck shell=bash
# Finds or installs what the tests and the benchmark need. Sourced from the repository's root.
# Each function prints a path, or fails if the thing cannot be had. Nothing is installed twice.

tools=${GPUSIGHT_TOOLS:-$PWD/target/tools}
shared=${GPUSIGHT_SHARED:-$PWD/../shared}

say() { printf '==> %s\n' "$*" >&2; }

# conda_package SPEC: the folder into which that conda-forge package is installed.
conda_package() {
    local folder=$tools/${1//=/-} installer
    if [[ ! -e $folder/.whole ]]; then
        installer=$(command -v micromamba || command -v mamba || command -v conda) || return
        say "installing $1 from conda-forge into $folder"
        rm -rf "$folder"
        "$installer" create --yes --quiet --prefix "$folder" --override-channels -c conda-forge "$1" >&2 || return
        touch "$folder/.whole"
    fi
    echo "$folder"
}

# real_nsys VERSION: the nsys that comes with that Nsight Compute (1.4 GB). It needs no GPU.
real_nsys() {
    local folder
    [[ $(uname -sm) == "Linux x86_64" ]] && folder=$(conda_package "nsight-compute=$1") || return
    ls "$folder"/nsight-compute-*/host/target-linux-x64/nsys
}

# nvml_header: NVIDIA's nvml.h, against which the tests build their stand-in for its library.
nvml_header() {
    local folder
    folder=$(conda_package cuda-nvml-dev=13.2.51) || return
    find "$folder" -name nvml.h -print -quit
}

# drm_headers: two folders with i915_drm.h, separated by a colon: Linux 6.12's, which has xe_drm.h too, and Debian's.
drm_headers() {
    local folder debian=/usr/include/libdrm
    folder=$(conda_package kernel-headers_linux-64=6.12.0) || return
    [[ -e $debian/i915_drm.h ]] || debian_package libdrm-dev
    [[ -e $debian/i915_drm.h ]] && echo "$(dirname "$(find "$folder" -name xe_drm.h -print -quit)"):$debian"
}

# debian_package PACKAGE: installs it, if we are root on a system with apt. It prints nothing.
debian_package() {
    [[ $EUID == 0 ]] && command -v apt-get >/dev/null || return 0
    say "installing $1 with apt-get"
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$1"; } >/dev/null
}

# debian_program PROGRAM PACKAGE: the program on the PATH, from Debian's package if it is not there.
debian_program() {
    command -v "$1" >/dev/null || debian_package "$2"
    command -v "$1"
}

# python_tools: the bin folder of a virtual environment with scripts/requirements.txt.
python_tools() {
    local folder=$tools/python
    if ! cmp -s scripts/requirements.txt "$folder/installed"; then
        say "installing scripts/requirements.txt into $folder"
        python3 -m venv --clear "$folder" >&2 || return
        "$folder/bin/pip" install --quiet --disable-pip-version-check -r scripts/requirements.txt >&2 || return
        "$folder/bin/pip" install --quiet --disable-pip-version-check --no-deps HolisticTraceAnalysis==0.5.0 >&2 || return
        cp scripts/requirements.txt "$folder/installed"
    fi
    echo "$folder/bin"
}

# node_tools: the bin folder of the packages in package.json.
node_tools() {
    command -v npm >/dev/null || return
    if ! cmp -s package-lock.json node_modules/.installed; then
        say "installing the packages of package.json into node_modules"
        npm ci --no-audit --no-fund >&2 || return
        cp package-lock.json node_modules/.installed
    fi
    echo "$PWD/node_modules/.bin"
}

# corpus: the unpacked corpus of real traces, which belongs to other people and is not in the repository.
corpus() {
    [[ -x $shared/tools/unpack-data ]] || return
    [[ -d $tools/corpus ]] || say "unpacking the corpus into $tools/corpus"
    "$shared/tools/unpack-data" "$tools/corpus" >&2 && echo "$tools/corpus"
}

# debian_kernel: a folder into which Debian's stock kernel, its headers and a static BusyBox are unpacked, not installed.
debian_kernel() {
    local folder=$tools/kernel release
    if [[ ! -e $folder/.whole ]]; then
        [[ $(uname -sm) == "Linux x86_64" ]] && command -v apt-get >/dev/null || return
        [[ $EUID != 0 ]] || apt-get update -qq >&2
        # The kernel's build tools link with it.
        [[ -e /usr/lib/x86_64-linux-gnu/libelf.so.1 ]] || debian_package libelf1
        release=$(apt-cache depends linux-image-amd64 | sed -n 's/.*Depends: linux-image-//p')
        [[ -n $release ]] || return
        say "unpacking Linux $release into $folder"
        rm -rf "$folder"
        mkdir -p "$folder"
        (
            cd "$folder" || exit
            # shellcheck disable=SC2046
            apt-get download -qq -o APT::Sandbox::User=root busybox-static "linux-image-$release" "linux-headers-$release" \
                $(apt-cache depends "linux-headers-$release" | grep -o 'linux-\(headers\|kbuild\)-.*' | grep -v "$release") &&
                for package in *.deb; do dpkg -x "$package" . && rm "$package" || exit; done &&
                sed -i "s| /usr/src/| $folder/usr/src/|" "usr/src/linux-headers-$release/Makefile" && touch .whole
        ) >&2 || return
    fi
    echo "$folder"
}
