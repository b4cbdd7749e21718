// Once this is imported, a connection to a name under amazonaws.com goes to 127.0.0.1, and the name is not looked up.
import { Socket } from 'node:net';

const { connect } = Socket.prototype;

Socket.prototype.connect = function (...args) {
  const [port, host] = args;
  return /amazonaws\.com/i.test(typeof host === 'string' ? host : '')
    ? connect.call(this, port, '127.0.0.1')
    : connect.apply(this, args);
};
