#!/bin/sh
# backup.sh DATA ARCHIVE copies a data folder, which may be in use.
set -eu
umask 077
# GNU tar's status is 1 if a file changed meanwhile, as a running room's log does.
tar --create --gzip --file "$2.partial" --directory "$1" . || [ $? -eq 1 ]
mv "$2.partial" "$2"
