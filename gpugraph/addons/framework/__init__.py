"""What `tf.contrib.framework` has beyond slim's variables and scopes."""
