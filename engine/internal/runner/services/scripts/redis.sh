#!/bin/bash
# Starts Redis as the official image does. With a save point, it writes its data when it is stopped.
exec redis-server --dir "$HOME" --protected-mode no --save 3600 1
