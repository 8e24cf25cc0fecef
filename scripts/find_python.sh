#!/bin/sh
# Print the path of a working Python interpreter of the given version.
# Usage: find_python.sh MAJOR.MINOR
set -euf
version=$1
probe="import sys; assert '%d.%d' % sys.version_info[:2] == '$version'; print(sys.executable)"

# Every candidate is run, because a pyenv shim exists even when its version is inactive or uninstalled.
IFS=:
for directory in $PATH; do
    for name in "python$version" python3; do
        if PYENV_VERSION=$version "$directory/$name" -c "$probe" 2>/dev/null; then
            exit 0
        fi
    done
done
echo "Python $version is required but was not found on PATH. Install it: \`uv python install $version\`, \`pyenv install $version\` or python.org." >&2
exit 1
