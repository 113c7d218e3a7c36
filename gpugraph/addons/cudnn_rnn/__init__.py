"""tf.contrib.cudnn_rnn: recurrent networks with one vector of parameters, on any device."""
