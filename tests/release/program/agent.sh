#!/bin/sh
while read -r _; do echo '{"text": "Fine."}'; done
