import { playAll } from './play-all.js';

playAll('data-api');
