#!/bin/bash
# Starts memcached as the official image does.
exec memcached
